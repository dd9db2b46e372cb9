/* Merges the runs of each machine into one node: what was asked, and whether each run finished. */
#include "analysis/saved/merge.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/saved/check_data.h"
#include "base/text.h"

/* How much of the node a run saw: nothing, a passive look, part of it, or all of it. */
static int breadth(const struct node *run)
{
    if (!run->finished && !run->ranks.count)
        return 0;
    return run->passive ? 1 : 2 + run->launch.whole_node;
}

/*
 * The run that describes the node and its launch: the latest of those that saw the most of it, or a
 * later one in which the whole node failed.
 */
static const struct node *choose_base(const struct run_verdicts *verdicts,
                                      const struct machine *machine)
{
    const struct node *base = machine->runs.at;
    for (const struct node *run = base + 1; run < machine->runs.at + machine->runs.count; run++)
        if (breadth(run) >= breadth(base) || (breadth(run) && run_node_failed(verdicts, run)))
            base = run;
    return base;
}

/* A check that any run asked for stays wanted, or a retest could pass by asking for less. */
static void merge_requests(struct node *merged, const struct node *run)
{
    struct settings *all = &merged->settings;
    const struct settings *own = &run->settings;
    all->level = own->level > all->level ? own->level : all->level;
    all->burn_s = fmax(all->burn_s, own->burn_s);
    all->strict |= own->strict;
    all->expect_gpus = own->expect_gpus ? own->expect_gpus : all->expect_gpus;
    for (int check = 0; check < CHECK_COUNT; check++) {
        all->wanted[check] |= own->wanted[check];
        all->named[check] |= own->named[check];
    }
    if (run->contract.name || run->contract.unmatched || run->contract.unread)
        copy_over(&contract_schema, &run->contract, &merged->contract);
    merged->seconds = fmax(merged->seconds, run->seconds);
    merged->simulated |= run->simulated;
    merged->passive &= run->passive;
}

static int compare_past_runs(const void *left, const void *right)
{
    const struct past_run *a = left, *b = right;
    return (a->started > b->started) - (a->started < b->started);
}

static void merge_past_runs(struct node *merged, const struct machine *machine)
{
    merged->history.runs.count = 0;
    LIST_EACH(const struct node, run, machine->runs)
        LIST_EACH(const struct past_run, past, run->history.runs)
            *LIST_ADD(merged->history.runs) = *past;
    if (merged->history.runs.count)
        qsort(merged->history.runs.at, merged->history.runs.count, sizeof(struct past_run),
              compare_past_runs);
}

static bool was_rerun(const struct history *history, const struct past_run *broken)
{
    LIST_EACH(const struct past_run, later, history->runs)
        if (later > broken && rerun_covers(later, broken, CHECK_STATE))
            return true;
    return false;
}

/* Of an unfinished run: whether no later run has made up for it. */
static bool left_open(const struct node *merged, const struct node *run)
{
    bool any_broken = false;
    LIST_EACH(const struct past_run, own, run->history.runs) {
        any_broken |= !own->finished;
        LIST_EACH(const struct past_run, past, merged->history.runs)
            if (!own->finished && past->started == own->started &&
                !was_rerun(&merged->history, past))
                return true;
    }
    /* No run broke off, so it was marked by --unfinished-nodes. That holds until a later run. */
    return !any_broken && run->started >= merged->started;
}

/* A run that broke off, as when a node dies in a burn, leaves the node unfinished until a rerun. */
static void merge_endings(struct node *merged, const struct machine *machine)
{
    const struct node *latest = &machine->runs.at[machine->runs.count - 1];
    merged->started = latest->started;
    merged->queued = latest->queued;
    merged->finished = true;
    merged->silent = false;
    free(merged->interruption);
    merged->interruption = NULL;
    for (const struct node *run = machine->runs.at; run <= latest; run++) {
        if ((run->finished && !run->silent) || !left_open(merged, run))
            continue;
        merged->finished = false;
        merged->silent |= run->silent;
        if (run->interruption)
            text_set(&merged->interruption, "%s", run->interruption);
    }
}

static void merge_machine(const struct run_verdicts *verdicts, const part_list *index,
                          const struct machine *machine, struct node *merged)
{
    struct node base = *choose_base(verdicts, machine);
    base.gpus.count = base.links.peers.count = base.links.paths.count = 0;
    base.history.departed.count = base.history.shelved.count = 0;
    schema_copy(&node_schema, &base, merged);
    LIST_EACH(const struct node, run, machine->runs)
        merge_requests(merged, run);
    merge_past_runs(merged, machine);
    merge_endings(merged, machine);
    merge_gpus(verdicts, index, machine, merged);
    merge_links(verdicts, machine, merged);
}

/*
 * A node's only run is taken as it is, unless its GPUs were in earlier runs or a partner was rerun.
 */
static bool needs_no_merge(const struct run_verdicts *verdicts, const part_list *index,
                           const struct machine *machine)
{
    if (machine->runs.count > 1 || merge_seen_elsewhere(index, machine->runs.at))
        return false;
    if (!verdicts)
        return true;
    LIST_EACH(const struct node_path, path, machine->runs.at->links.paths) {
        const struct node *partner = run_partner(verdicts, machine->runs.at, path);
        if (partner && run_machine(verdicts, partner)->runs.count > 1)
            return false;
    }
    return true;
}

static struct record merge_runs(struct runs *runs)
{
    part_list index = merge_index_gpus(runs);
    struct run_verdicts *verdicts = NULL;
    LIST_EACH(const struct machine, machine, runs->machines)
        if (!verdicts && !needs_no_merge(NULL, &index, machine))
            verdicts = run_verdicts_create(runs);

    struct record record = {0};
    LIST_EACH(const struct machine, machine, runs->machines) {
        struct node *merged = LIST_ADD(record.nodes);
        if (verdicts && !needs_no_merge(verdicts, &index, machine))
            merge_machine(verdicts, &index, machine, merged);
    }
    if (verdicts)
        run_verdicts_destroy(verdicts);
    free(index.at);

    /* Move the runs that needed no merge. The merges above were still reading them. */
    for (size_t i = 0; i < record.nodes.count; i++)
        if (!record.nodes.at[i].host) {
            record.nodes.at[i] = *runs->machines.at[i].runs.at;
            *runs->machines.at[i].runs.at = (struct node){0};
        }
    return record;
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

struct record merge_archive(struct archive *archive, const struct expectations *expectations)
{
    struct record record;
    struct saved_file *only = only_readable(archive);
    if (only) {
        record = only->record;
        only->record = (struct record){0};
    } else {
        struct runs runs = runs_gather(archive);
        /* The expectations also decide what failed in each run. */
        expectations_apply(expectations, &runs.record);
        record = merge_runs(&runs);
        LIST_EACH(char *, text, runs.record.unread_files)
            list_unread(&record, *text);
        runs_release(&runs);
    }
    LIST_EACH(const struct saved_file, file, archive->files)
        if (file->problem) {
            char *text = text_clean(xasprintf("%s was not read: %s", file->path, file->problem));
            list_unread(&record, text);
            free(text);
        }
    expectations_apply(expectations, &record);
    return record;
}
