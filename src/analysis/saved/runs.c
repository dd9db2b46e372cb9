/* Drops the duplicate saves of a run, and tells apart machines that share a host name. */
#include "analysis/saved/runs.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/saved/repairs.h"
#include "base/hostlist.h"
#include "base/text.h"

enum {
    RUNS_COMPARED = 64 /* a run is told from its machine's last few */
};

/* By how much two boots of one machine may seem to overlap, as its clock is set anew. */
static const double CLOCK_SLACK_SECONDS = 600;

/* A node as one file has it. */
struct saved_node {
    struct node *node;
    struct saved_file *file;
    bool dropped;
};

/* The saves under one host name, by date. */
struct saves {
    struct saved_node *at;
    size_t count;
};

bool node_is_stub(const struct node *node)
{
    return node->started == 0 && !node->finished && !node->gpus.count;
}

bool node_is_merged(const struct node *node)
{
    return node->history.described_by != 0;
}

/* The entry in a job's report for a node that was never heard from. Its start is the job's. */
static bool is_placeholder(const struct node *node)
{
    return node->seconds == 0 && !node->finished && !node->ranks.count && !node->system.boot_id;
}

static bool other_boot(const struct node *a, const struct node *b)
{
    return a->system.boot_id && b->system.boot_id &&
           !text_equal(a->system.boot_id, b->system.boot_id);
}

static bool has_expectations(const struct node *node)
{
    return node->contract.name || node->contract.unmatched || node->history.has_baseline;
}

static bool fills_placeholder(const struct node *node, const struct node *placeholder)
{
    if (node->launch.joined.id && placeholder->launch.joined.id)
        return text_equal(node->launch.joined.id, placeholder->launch.joined.id);
    if (!text_equal(node->launch.job_id, placeholder->launch.job_id) ||
        node->settings.level != placeholder->settings.level ||
        node->settings.burn_s != placeholder->settings.burn_s)
        return false;
    return fabs(node->started - placeholder->started) <=
               settings_deadline(&node->settings, DEADLINE_START) &&
           node->started + node->seconds >= placeholder->started;
}

/*
 * Whether `a` is a better save of the same run than `b`: further along, the source and not a
 * report's copy of it, or with the expectations.
 */
static bool supersedes(const struct node *a, const struct node *b)
{
    if (is_placeholder(a) != is_placeholder(b))
        return is_placeholder(b) && fills_placeholder(a, b);
    if (a->started != b->started || other_boot(a, b))
        return false;
    if (a->finished != b->finished || a->seconds != b->seconds)
        return a->finished != b->finished ? a->finished : a->seconds > b->seconds;
    if (a->history.runs.count != b->history.runs.count)
        return !a->history.runs.count;
    return has_expectations(a) || !has_expectations(b);
}

static void drop_if_superseded(struct saved_node *better, struct saved_node *copy)
{
    struct node *a = better->node, *b = copy->node;
    if (better->dropped || copy->dropped || node_is_merged(a) || node_is_merged(b) ||
        better->file == copy->file || !supersedes(a, b))
        return;
    copy->dropped = true;
    a->queued &= b->queued;
    /* Only the job's report can know that a node fell silent. */
    a->silent |= b->silent && !(a->finished && is_placeholder(b));
    LIST_EACH(const struct event, event, b->history.events)
        if (event->started == a->started)
            schema_copy(&event_schema, event, LIST_ADD(a->history.events));
}

static void drop_earlier_saves(struct saves saves)
{
    struct saved_node *end = saves.at + saves.count;
    LIST_EACH(struct saved_node, a, saves)
        for (struct saved_node *b = a + 1; b < end && b->node->started == a->node->started; b++) {
            drop_if_superseded(a, b);
            drop_if_superseded(b, a);
        }
    LIST_EACH(struct saved_node, placeholder, saves)
        if (is_placeholder(placeholder->node))
            LIST_EACH(struct saved_node, other, saves)
                drop_if_superseded(other, placeholder);
}

static int compare_start(const void *started, const void *copy)
{
    double a = *(const double *)started, b = ((const struct saved_node *)copy)->node->started;
    return (a > b) - (a < b);
}

/* Whether that run is there as it was saved, finished or at least as far along. */
static bool has_source(struct saves saves, const struct past_run *run)
{
    const struct saved_node *copy =
        bsearch(&run->started, saves.at, saves.count, sizeof *copy, compare_start);
    while (copy && copy > saves.at && copy[-1].node->started == run->started)
        copy--;
    for (; copy && copy < saves.at + saves.count && copy->node->started == run->started; copy++)
        if (!copy->dropped && !node_is_merged(copy->node) &&
            (copy->node->finished || copy->node->seconds >= run->seconds))
            return true;
    return false;
}

/* A node's own record cannot show what its whole job did, nor what another version saw in it. */
static bool adds_to_sources(struct saves saves, const struct node *merged)
{
    LIST_EACH(const struct past_run, run, merged->history.runs)
        if (!has_source(saves, run))
            return true;
    LIST_EACH(const struct event, event, merged->history.events)
        for (int check = 0; check < CHECK_COUNT; check++)
            if (event->saved_by ||
                (event->checks[check] && check_infos[check].subject == SUBJECT_NODE))
                return true;
    return false;
}

/* The sources are judged afresh, so a merged report counts only where it adds to them. */
static void drop_copies(struct saves saves)
{
    drop_earlier_saves(saves);
    size_t left = 0;
    LIST_EACH(const struct saved_node, copy, saves)
        left += !copy->dropped;
    LIST_EACH(struct saved_node, copy, saves) {
        if (copy->dropped || left == 1)
            continue;
        copy->dropped = node_is_stub(copy->node) ||
                        (node_is_merged(copy->node) && !adds_to_sources(saves, copy->node));
        left -= copy->dropped;
    }
}

enum same_machine {
    SAME_IMPOSSIBLE,
    SAME_UNKNOWN,
    SAME_LIKELY,
    SAME_CERTAIN,
};

static bool share_gpu(const struct node *a, const struct node *b)
{
    LIST_EACH(const struct gpu, gpu, a->gpus)
        if (gpu->uuid && node_find_gpu(b, gpu->uuid))
            return true;
    return false;
}

static bool names_gpu(const struct node *node)
{
    LIST_EACH(const struct gpu, gpu, node->gpus)
        if (gpu->uuid)
            return true;
    return false;
}

static bool knows_boot(const struct node *node)
{
    return node->system.boot_id && node->uptime_s > 0;
}

/* Whether two runs under one host name were made by one machine. */
static enum same_machine compare_machines(const struct saved_node *earlier,
                                          const struct saved_node *later)
{
    const struct node *a = earlier->node, *b = later->node;
    if (earlier->file == later->file)
        return SAME_IMPOSSIBLE;
    if ((a->system.boot_id && text_equal(a->system.boot_id, b->system.boot_id)) ||
        share_gpu(a, b) || share_gpu(b, a))
        return SAME_CERTAIN;
    bool timed = knows_boot(a) && knows_boot(b);
    double ended = a->started + (node_is_merged(a) ? 0 : a->seconds);
    double booted = timed ? b->started - fmax(b->uptime_s - CLOCK_SLACK_SECONDS, 0) : b->started;
    if (other_boot(a, b) && booted <= ended)
        return SAME_IMPOSSIBLE;
    /* A scheduler's names are unique, so there even a new board of GPUs is the same node. */
    if (a->launch.job_id && b->launch.job_id)
        return SAME_LIKELY;
    /* With no GPU to go by, another boot is the same machine only if it began after this one. */
    return (!names_gpu(a) || !names_gpu(b)) && (timed || !other_boot(a, b)) ? SAME_LIKELY
                                                                            : SAME_UNKNOWN;
}

typedef LIST(struct saved_node *) save_list;

/* A shared GPU or boot outweighs dates, which may be wrong. */
static enum same_machine compare_with_machine(const save_list *machine,
                                              const struct saved_node *copy)
{
    enum same_machine best = SAME_UNKNOWN;
    bool impossible = false;
    for (size_t i = machine->count; i-- > 0 && machine->count - i <= RUNS_COMPARED;) {
        if (machine->at[i]->file == copy->file)
            return SAME_IMPOSSIBLE;
        enum same_machine match = compare_machines(machine->at[i], copy);
        impossible |= match == SAME_IMPOSSIBLE;
        best = match > best ? match : best;
    }
    return impossible && best != SAME_CERTAIN ? SAME_IMPOSSIBLE : best;
}

static void take_machine(struct runs *runs, const save_list *saves)
{
    LIST_ADD(runs->machines)->saved.count = saves->count;
    LIST_EACH(struct saved_node *const, copy, *saves) {
        (*copy)->file->counted |= !node_is_stub((*copy)->node);
        *LIST_ADD(runs->record.nodes) = *(*copy)->node;
        *(*copy)->node = (struct node){0};
    }
}

static void take_host(struct runs *runs, struct saves saves)
{
    LIST(save_list) machines = {0};
    drop_copies(saves);
    LIST_EACH(struct saved_node, copy, saves) {
        if (copy->dropped)
            continue;
        save_list *closest = NULL;
        enum same_machine best = SAME_UNKNOWN;
        LIST_EACH(save_list, machine, machines) {
            enum same_machine match = compare_with_machine(machine, copy);
            closest = match > best ? machine : closest;
            best = match > best ? match : best;
        }
        closest = closest ? closest : LIST_ADD(machines);
        *LIST_ADD(*closest) = copy;
    }
    LIST_EACH(save_list, machine, machines) {
        take_machine(runs, machine);
        free(machine->at);
    }
    free(machines.at);
}

static int compare_copies(const void *left, const void *right)
{
    const struct saved_node *a = left, *b = right;
    int by_host = hostlist_compare(a->node->host, b->node->host);
    if (by_host)
        return by_host;
    if (a->node->started != b->node->started)
        return a->node->started < b->node->started ? -1 : 1;
    return a->file != b->file ? (a->file < b->file ? -1 : 1) : (a->node < b->node ? -1 : 1);
}

/* A merged report's list of unread files carries over only if one of its runs is still used. */
static void carry_unread(struct runs *runs, const struct saved_file *file)
{
    for (size_t i = 0; file->counted && i < file->record.unread_files.count; i++)
        *LIST_ADD(runs->record.unread_files) = xstrdup(file->record.unread_files.at[i]);
}

struct runs runs_gather(struct archive *archive)
{
    LIST(struct saved_node) copies = {0};
    LIST_EACH(struct saved_file, file, archive->files)
        LIST_EACH(struct node, node, file->record.nodes)
            *LIST_ADD(copies) = (struct saved_node){.node = node, .file = file};
    if (copies.count)
        qsort(copies.at, copies.count, sizeof *copies.at, compare_copies);

    struct runs runs = {0};
    for (size_t first = 0, end; first < copies.count; first = end) {
        const char *host = copies.at[first].node->host;
        for (end = first; end < copies.count && text_equal(copies.at[end].node->host, host);)
            end++;
        take_host(&runs, (struct saves){copies.at + first, end - first});
    }
    free(copies.at);

    struct node *next = runs.record.nodes.at;
    LIST_EACH(struct machine, machine, runs.machines) {
        machine->saved.at = next;
        next += machine->saved.count;
    }
    LIST_EACH(const struct saved_file, file, archive->files) {
        carry_unread(&runs, file);
        LIST_EACH(const struct repair, repair, file->record.repairs)
            repairs_add(&runs.record.repairs, repair);
    }
    return runs;
}

void runs_release(struct runs *runs)
{
    schema_release(&record_schema, &runs->record);
    free(runs->machines.at);
}

bool card_is_gone(const struct node *run, const struct gpu *gpu)
{
    if (!gpu_card(gpu) || node_find_card(run, gpu_card(gpu)))
        return false;
    const struct gpu *other = node_granted_gpu(run, gpu->bus_id);
    if (other)
        return gpu_card(other);
    /* A grant hides GPUs from the driver, but not from the bus. */
    bool sees_all = run->launch.whole_node || run->system.bus_gpus.count;
    return run->gpus.count && sees_all && !system_find_gpu(&run->system, gpu->bus_id);
}

void past_gpus_add(past_gpu_list *list, const struct gpu *gpu)
{
    LIST_EACH(const struct past_gpu, known, *list)
        if (text_equal(known->uuid, gpu_card(gpu)))
            return;
    *LIST_ADD(*list) = (struct past_gpu){xstrdup(gpu_card(gpu)), gpu->bus_id};
}
