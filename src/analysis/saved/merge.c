/* Merges the runs of each machine into one node: what was asked, and whether each run finished. */
#include "analysis/saved/merge.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/saved/events.h"
#include "analysis/saved/fold.h"
#include "analysis/saved/jobs.h"
#include "analysis/saved/migrate.h"
#include "analysis/saved/reruns.h"
#include "analysis/saved/run_log.h"
#include "base/parallel.h"
#include "base/string_map.h"
#include "base/text.h"
#include "model/terms.h"

void copy_over(const struct schema *schema, const void *from, void *to)
{
    if (from == to)
        return;
    schema_release(schema, to);
    schema_copy(schema, from, to);
}

static bool completed(const struct attempt *attempt, enum check_id check)
{
    const struct result *results = attempt->gpu ? attempt->gpu->checks : attempt->node->checks;
    return attempt->outcome == OUTCOME_PASSED || attempt->outcome == OUTCOME_FAILED ||
           text_equal(results[check].reason, REASON_JOB_BROKEN_UP);
}

/*
 * A rerun that clears a fault is always shown in its place. And a check that was not run stays in
 * view, as a gap, until a run that asked as much completes it.
 */
static bool outranks(const struct attempt *a, const struct attempt *b, enum check_id check)
{
    double demand = run_demand(a->run, check), other = run_demand(b->run, check);
    if (demand != other)
        return demand > other;
    if (completed(a, check) != completed(b, check))
        return completed(a, check);
    return a->run != b->run ? a->run > b->run : !node_is_merged(a->node);
}

void attempt_consider(struct attempt *best, const struct history *log, struct node *node,
                      struct gpu *gpu, enum check_id check)
{
    const struct result *result = &(gpu ? gpu->checks : node->checks)[check];
    struct attempt attempt = {node, gpu, NULL, node_check_outcome(node, gpu, check)};
    /* The state of a node is that of its ports, and has no result of its own. */
    if (!gpu && check == CHECK_STATE && (node->links.ports.count || node->finished))
        attempt.outcome = OUTCOME_PASSED;
    if (attempt.outcome == OUTCOME_NONE)
        return;
    attempt.run = run_log_origin(log, node, result);
    if (attempt.run && (!best->run || outranks(&attempt, best, check)))
        *best = attempt;
}

void attempt_show(const struct attempt *attempt, enum check_id check, struct result *to)
{
    if (!attempt->run) {
        schema_release(&result_schema, to);
        return;
    }
    const struct result *results = attempt->gpu ? attempt->gpu->checks : attempt->node->checks;
    copy_over(&result_schema, &results[check], to);
    if (attempt->outcome == OUTCOME_NOT_RUN && to->outcome != OUTCOME_PASSED)
        to->outcome = OUTCOME_NOT_RUN;
    to->started = attempt->run->started;
    to->runs = to->failed_runs = 0;
}

static const struct past_run *describing_run(const struct history *log, const struct node *node)
{
    return history_find_run(log, node_is_merged(node) ? node->history.described_by : node->started);
}

/* The node and its launch are described by the latest of the runs that saw the most of it. */
static struct node *choose_base(const struct merging *merging)
{
    struct node *base = merging->machine->saved.at;
    const struct past_run *best = NULL;
    LIST_EACH(struct node, node, merging->machine->saved) {
        const struct past_run *run = describing_run(&merging->log, node);
        if (!run || (run == best && node_is_merged(node)))
            continue;
        if (!best || run->breadth > best->breadth ||
            (run->breadth == best->breadth && run >= best)) {
            best = run;
            base = node;
        }
    }
    return base;
}

/* A check that any run asked for stays wanted, or a retest could pass by asking for less. */
static void merge_requests(const struct machine *machine, struct node *merged)
{
    struct settings all = merged->settings;
    const struct contract *contract = &merged->contract;
    LIST_EACH(const struct node, node, machine->saved) {
        const struct settings *own = &node->settings;
        all.level = own->level > all.level ? own->level : all.level;
        all.burn_s = fmax(all.burn_s, own->burn_s);
        all.strict |= own->strict;
        all.expect_gpus = own->expect_gpus ? own->expect_gpus : all.expect_gpus;
        for (int check = 0; check < CHECK_COUNT; check++) {
            all.wanted[check] |= own->wanted[check];
            all.named[check] |= own->named[check];
        }
        if (node->contract.name || node->contract.unmatched || node->contract.unread)
            contract = &node->contract;
        merged->seconds = fmax(merged->seconds, node->seconds);
        merged->simulated |= node->simulated;
        merged->passive &= node->passive;
    }
    merged->settings = all;
    copy_over(&contract_schema, contract, &merged->contract);
}

static bool was_repeated(const struct history *log, const struct past_run *broken)
{
    for (const struct past_run *later = broken + 1; later < log->runs.at + log->runs.count; later++)
        if (run_follows(later, broken) && run_repeats(later, broken))
            return true;
    return false;
}

/* A run that broke off, as when a node dies in a burn, leaves the node unfinished until a rerun. */
static void merge_endings(const struct merging *merging, struct node *merged)
{
    const struct history *log = &merging->log;
    const struct node *latest = &merging->machine->saved.at[merging->machine->saved.count - 1];
    /* If all its runs finished, --unfinished-nodes marked it. That holds until the next run. */
    bool marked = !latest->finished;
    LIST_EACH(const struct past_run, run, latest->history.runs)
        marked &= run->finished;
    char *interruption = marked ? xstrdup(latest->interruption) : NULL;
    merged->queued = latest->queued;
    merged->finished = !marked;
    merged->silent = false;
    LIST_EACH(const struct past_run, run, log->runs) {
        if (run->finished || was_repeated(log, run))
            continue;
        merged->finished = false;
        merged->silent |= run->silent;
        if (run->interruption)
            text_set(&interruption, "%s", run->interruption);
    }
    free(merged->interruption);
    merged->interruption = interruption;
}

/* Moves the result out of the machine's nodes. */
static struct node merge_machine(struct merging *merging)
{
    struct history *log = &merging->log;
    struct node *base = choose_base(merging);
    const struct past_run *describing = describing_run(log, base);
    const struct past_run *latest = &log->runs.at[log->runs.count - 1];
    merge_gpus(merging, base);
    merge_links(merging, base);
    merge_requests(merging->machine, base);
    merge_endings(merging, base);
    merge_excuse_other_gpus(log, base);
    base->started = latest->started;
    base->uptime_s = text_equal(latest->boot_id, base->system.boot_id) ? latest->uptime_s : 0;

    log->described_by = (describing ? describing : latest)->started;
    log->baseline_only = base->history.baseline_only;
    log->wants_baseline = base->history.wants_baseline;
    log->has_baseline = base->history.has_baseline;
    base->history.baseline_only = (past_gpu_list){0};
    schema_release(&history_schema, &base->history);
    struct node merged = *base;
    merged.history = *log;
    *base = (struct node){0};
    return merged;
}

/* Marks each node that has a card which another has too, or had. */
static void mark_shared_cards(const struct record *record, bool *marks)
{
    struct string_map holders = {0};
    size_t other;
    for (size_t i = 0; i < record->nodes.count; i++) {
        LIST_EACH(const struct past_gpu, past, record->nodes.at[i].history.departed)
            if (past->uuid)
                string_map_set(&holders, past->uuid, i);
    }
    for (size_t i = 0; i < record->nodes.count; i++)
        LIST_EACH(const struct gpu, gpu, record->nodes.at[i].gpus) {
            if (string_map_get(&holders, gpu_card(gpu), &other) && other != i)
                marks[i] = marks[other] = true;
            else if (gpu_card(gpu))
                string_map_set(&holders, gpu_card(gpu), i);
        }
    string_map_release(&holders);
}

/* Those that have several runs or a card with a past, and all that shared a job with them. */
static bool *find_nodes_to_merge(const struct runs *runs, const size_t *jobs, bool all)
{
    const struct node *nodes = runs->record.nodes.at;
    size_t count = runs->record.nodes.count;
    bool *wanted = xcalloc(count, sizeof *wanted), *by_job = xcalloc(count, sizeof *by_job);
    mark_shared_cards(&runs->record, wanted);
    LIST_EACH(const struct machine, machine, runs->machines)
        LIST_EACH(const struct node, node, machine->saved)
            by_job[jobs[node - nodes]] |=
                all || wanted[node - nodes] || machine->saved.count > 1 || node_is_merged(node);
    for (size_t i = 0; i < count; i++)
        wanted[i] = by_job[jobs[i]] && !node_is_stub(&nodes[i]);
    free(by_job);
    return wanted;
}

/* Each machine is merged on its own, so the two steps below run side by side for all. */
struct merge {
    const struct runs *runs;
    const bool *wanted;       /* by node of the runs */
    struct merging *mergings; /* by machine */
    struct record result;
};

static void join_logs(void *context, size_t index)
{
    const struct merge *merge = context;
    struct merging *merging = &merge->mergings[index];
    merging->machine = &merge->runs->machines.at[index];
    if (!merge->wanted[merging->machine->saved.at - merge->runs->record.nodes.at])
        return;
    merging->log = run_log_join(merging->machine);
    LIST_EACH(struct node, node, merging->machine->saved)
        for (enum check_id check = 0; check < CHECK_COUNT; check++)
            attempt_consider(&merging->shown[check], &merging->log, node, NULL, check);
}

static void take_machine(void *context, size_t index)
{
    const struct merge *merge = context;
    struct merging *merging = &merge->mergings[index];
    struct node *first = merging->machine->saved.at, *result = &merge->result.nodes.at[index];
    if (merging->log.runs.count) {
        *result = merge_machine(merging);
        LIST_EACH(struct node, node, merging->machine->saved)
            schema_release(&node_schema, node);
    } else {
        *result = *first;
        *first = (struct node){0};
        run_log_begin(result);
    }
}

static struct record merge_runs(struct runs *runs, double now, bool all)
{
    size_t *jobs = jobs_number(runs), count = runs->machines.count;
    bool *wanted = find_nodes_to_merge(runs, jobs, all);
    events_judge(runs, wanted);
    struct merge merge = {runs, wanted, xcalloc(count, sizeof *merge.mergings),
                          .result.repairs = runs->record.repairs};
    runs->record.repairs = (repair_list){0};
    while (merge.result.nodes.count < count)
        LIST_ADD(merge.result.nodes);
    parallel_for(count, join_logs, &merge);
    merge_drop_stale_paths(runs, merge.mergings, jobs);
    parallel_for(count, take_machine, &merge);
    fold_events(&merge.result, now);
    LIST_EACH(struct node, node, merge.result.nodes)
        run_log_trim(node);
    free(merge.mergings);
    free(wanted);
    free(jobs);
    return merge.result;
}

static void list_unread(struct record *record, const char *text)
{
    LIST_EACH(char *, known, record->unread_files)
        if (text_equal(*known, text))
            return;
    *LIST_ADD(record->unread_files) = xstrdup(text);
}

static struct saved_file *only_readable(const struct archive *archive)
{
    struct saved_file *found = NULL;
    LIST_EACH(struct saved_file, file, archive->files) {
        if (found && !file->problem)
            return NULL;
        found = file->problem ? found : file;
    }
    return found;
}

static struct record merge_files(struct archive *archive, const struct expectations *expectations,
                                 bool all)
{
    struct record record;
    struct saved_file *only = all ? NULL : only_readable(archive);
    if (only) {
        record = only->record;
        only->record = (struct record){0};
        expectations_apply(expectations, &record);
        migrate_in_place(&record, archive->read_at);
    } else {
        LIST_EACH(struct saved_file, file, archive->files)
            migrate_for_merge(&file->record);
        struct runs runs = runs_gather(archive);
        /* The expectations also decide what failed in each run. */
        expectations_apply(expectations, &runs.record);
        record = merge_runs(&runs, archive->read_at, all);
        LIST_EACH(char *, text, runs.record.unread_files)
            list_unread(&record, *text);
        runs_release(&runs);
        expectations_apply(expectations, &record);
    }
    LIST_EACH(const struct saved_file, file, archive->files)
        if (file->problem) {
            char *text = text_clean(xasprintf("%s was not read: %s", file->path, file->problem));
            list_unread(&record, text);
            free(text);
        }
    jobs_note_absent(&record);
    return record;
}

struct record merge_archive(struct archive *archive, const struct expectations *expectations)
{
    return merge_files(archive, expectations, false);
}

struct record merge_histories(struct archive *archive)
{
    return merge_files(archive, &(struct expectations){0}, true);
}
