/* Drops the duplicate saves of a run, and tells apart machines that share a host name. */
#include "analysis/saved/runs.h"

#include <math.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"

/* A node as one file has it. */
struct saved_node {
    struct node *node;
    struct saved_file *file;
    bool merged; /* it came out of an earlier merge */
    bool dropped;
    size_t machine;
};

bool node_is_stub(const struct node *node)
{
    return node->started == 0 && !node->finished && !node->gpus.count;
}

double node_ended(const struct node *node)
{
    double ended = node->started;
    LIST_EACH(const struct past_run, run, node->history.runs)
        ended = fmax(ended, run->started + run->seconds);
    return ended;
}

/* The entry in a job's report for a node that was never heard from. Its start is the job's. */
static bool is_placeholder(const struct node *node)
{
    return node->seconds == 0 && !node->finished && !node->ranks.count && !node->system.boot_id;
}

static void begin_history(struct node *node)
{
    if (node->history.runs.count || node_is_stub(node))
        return;
    bool has_others = node->ranks.count && node->launch.mpi_ranks > (int)node->ranks.count;
    *LIST_ADD(node->history.runs) = (struct past_run){
        .started = node->started,
        .seconds = node->seconds,
        .finished = node->finished && !node->silent,
        .passive = node->passive,
        .multi_node = has_others || is_placeholder(node),
        .settings = node->settings,
    };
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

/* Whether `node`'s history has that run, finished or at least as far along. */
static bool includes(const struct node *node, const struct past_run *run)
{
    LIST_EACH(const struct past_run, own, node->history.runs)
        if (own->started == run->started && (own->finished || own->seconds >= run->seconds))
            return true;
    return false;
}

static bool fills_placeholder(const struct node *node, const struct node *placeholder)
{
    if (!text_equal(node->launch.job_id, placeholder->launch.job_id) ||
        node->settings.level != placeholder->settings.level ||
        node->settings.burn_s != placeholder->settings.burn_s)
        return false;
    return fabs(node->started - placeholder->started) <=
               settings_deadline(&node->settings, DEADLINE_START) &&
           node->started + node->seconds >= placeholder->started;
}

/*
 * Whether `a` is a better save of the same run than `b`: further along, or with the expectations.
 */
static bool supersedes(const struct node *a, const struct node *b)
{
    if (is_placeholder(a) != is_placeholder(b))
        return is_placeholder(b) && fills_placeholder(a, b);
    if (a->started != b->started || other_boot(a, b))
        return false;
    if (a->finished != b->finished || a->seconds != b->seconds)
        return a->finished != b->finished ? a->finished : a->seconds > b->seconds;
    return has_expectations(a) || !has_expectations(b);
}

static void drop_earlier_saves(struct saved_node *copies, struct saved_node *end)
{
    for (struct saved_node *a = copies; a < end; a++)
        for (struct saved_node *b = copies; b < end && !a->dropped && !a->merged; b++) {
            if (b->dropped || b->merged || a->file == b->file || !supersedes(a->node, b->node))
                continue;
            b->dropped = true;
            a->node->queued &= b->node->queued;
            /* Only the job's report can know that a node fell silent. */
            a->node->silent |= b->node->silent && !(a->node->finished && is_placeholder(b->node));
        }
}

/* Whether every run in its history is also in another file. */
static bool others_include(const struct saved_node *copies, const struct saved_node *end,
                           const struct saved_node *copy, bool only_merged)
{
    LIST_EACH(const struct past_run, run, copy->node->history.runs) {
        const struct saved_node *other = copies;
        while (other < end &&
               (other->dropped || other->file == copy->file || (only_merged && !other->merged) ||
                !(other->merged || !other_boot(other->node, copy->node)) ||
                !includes(other->node, run)))
            other++;
        if (other == end)
            return false;
    }
    return true;
}

/* A merged report says less than its sources, so it counts only where some are missing. */
static void drop_copies(struct saved_node *copies, struct saved_node *end)
{
    drop_earlier_saves(copies, end);
    size_t left = 0;
    for (struct saved_node *copy = copies; copy < end; copy++) {
        begin_history(copy->node);
        left += !copy->dropped;
    }
    for (int merged = 1; merged >= 0; merged--)
        for (struct saved_node *copy = copies; copy < end; copy++) {
            if (copy->dropped || (copy->merged || node_is_stub(copy->node)) != merged || left == 1)
                continue;
            copy->dropped = others_include(copies, end, copy, !merged);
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

/* Whether two runs under one host name were made by one machine. */
static enum same_machine compare_machines(const struct saved_node *earlier,
                                          const struct saved_node *later)
{
    const struct node *a = earlier->node, *b = later->node;
    if (earlier->file == later->file)
        return SAME_IMPOSSIBLE;
    if (share_gpu(a, b) || share_gpu(b, a) ||
        (a->system.boot_id && text_equal(a->system.boot_id, b->system.boot_id)))
        return SAME_CERTAIN;
    if (other_boot(a, b) && b->started <= node_ended(a))
        return SAME_IMPOSSIBLE;
    /* A scheduler's names are unique, so there even a new board of GPUs is the same node. */
    bool scheduled = a->launch.job_id && b->launch.job_id;
    return scheduled || !names_gpu(a) || !names_gpu(b) ? SAME_LIKELY : SAME_UNKNOWN;
}

/* Numbers the machines from 0, and gives their count. */
static size_t number_machines(struct saved_node *copies, struct saved_node *end)
{
    size_t count = 0;
    enum same_machine *closest = xcalloc(end - copies, sizeof *closest);
    for (struct saved_node *copy = copies; copy < end; copy++) {
        if (copy->dropped)
            continue;
        for (size_t i = 0; i < count; i++)
            closest[i] = SAME_UNKNOWN;
        for (const struct saved_node *earlier = copies; earlier < copy; earlier++) {
            enum same_machine *best = &closest[earlier->machine];
            enum same_machine match =
                earlier->dropped ? SAME_UNKNOWN : compare_machines(earlier, copy);
            if (*best != SAME_IMPOSSIBLE && (match > *best || match == SAME_IMPOSSIBLE))
                *best = match;
        }
        copy->machine = count;
        closest[count] = SAME_UNKNOWN;
        for (size_t i = 0; i < count; i++)
            if (closest[i] > closest[copy->machine])
                copy->machine = i;
        count += copy->machine == count;
    }
    free(closest);
    return count;
}

static void take_host(struct runs *runs, struct saved_node *copies, struct saved_node *end)
{
    drop_copies(copies, end);
    size_t count = number_machines(copies, end);
    for (size_t i = 0; i < count; i++) {
        struct machine *machine = LIST_ADD(runs->machines);
        for (struct saved_node *copy = copies; copy < end; copy++) {
            if (copy->dropped || copy->machine != i)
                continue;
            copy->file->counted |= !node_is_stub(copy->node);
            *LIST_ADD(runs->record.nodes) = *copy->node;
            *copy->node = (struct node){0};
            machine->runs.count++;
        }
    }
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
            *LIST_ADD(copies) = (struct saved_node){node, file, .merged = node->history.runs.count};
    if (copies.count)
        qsort(copies.at, copies.count, sizeof *copies.at, compare_copies);

    struct runs runs = {0};
    for (size_t first = 0, end; first < copies.count; first = end) {
        const char *host = copies.at[first].node->host;
        for (end = first; end < copies.count && text_equal(copies.at[end].node->host, host);)
            end++;
        take_host(&runs, copies.at + first, copies.at + end);
    }
    free(copies.at);

    struct node *next = runs.record.nodes.at;
    LIST_EACH(struct machine, machine, runs.machines) {
        machine->runs.at = next;
        next += machine->runs.count;
    }
    LIST_EACH(const struct saved_file, file, archive->files)
        carry_unread(&runs, file);
    return runs;
}

void runs_release(struct runs *runs)
{
    schema_release(&record_schema, &runs->record);
    free(runs->machines.at);
}

static const char *card_of(const struct gpu *gpu)
{
    return text_or(gpu->parent_uuid, gpu->uuid);
}

bool node_has_card(const struct node *node, const struct gpu *gpu)
{
    LIST_EACH(const struct gpu, other, node->gpus)
        if (card_of(gpu) && text_equal(card_of(other), card_of(gpu)))
            return true;
    LIST_EACH(const struct gpu, other, node->other_gpus)
        if (card_of(gpu) && text_equal(card_of(other), card_of(gpu)))
            return true;
    return false;
}

bool card_is_gone(const struct node *run, const struct gpu *gpu)
{
    if (!card_of(gpu) || node_has_card(run, gpu))
        return false;
    const struct gpu *other = node_granted_gpu(run, gpu->bus_id);
    if (other)
        return card_of(other);
    /* A grant hides GPUs from the driver, but not from the bus. */
    bool sees_all = run->launch.whole_node || run->system.bus_gpus.count;
    return run->gpus.count && sees_all && !system_find_gpu(&run->system, gpu->bus_id);
}

void past_gpus_add(past_gpu_list *list, const struct gpu *gpu)
{
    LIST_EACH(const struct past_gpu, known, *list)
        if (text_equal(known->uuid, card_of(gpu)))
            return;
    *LIST_ADD(*list) = (struct past_gpu){xstrdup(card_of(gpu)), gpu->bus_id};
}
