/* Merges a machine's GPUs. Results follow a GPU's UUID, also when it was moved to another node. */
#include <stdlib.h>
#include <string.h>

#include "analysis/saved/check_data.h"
#include "analysis/saved/merge.h"
#include "analysis/saved/runs.h"
#include "base/text.h"
#include "model/terms.h"

static int compare_uuid(const void *uuid, const void *part)
{
    return strcmp(uuid, ((const struct part_in_run *)part)->gpu->uuid);
}

static int compare_parts(const void *left, const void *right)
{
    const struct part_in_run *a = left, *b = right;
    int by_uuid = compare_uuid(a->gpu->uuid, b);
    return by_uuid ? by_uuid : (a->run > b->run) - (a->run < b->run);
}

static void add_gpus_of_run(part_list *list, const struct node *run)
{
    LIST_EACH(const struct gpu, gpu, run->gpus)
        if (gpu->uuid)
            *LIST_ADD(*list) = (struct part_in_run){run, gpu, NULL};
    LIST_EACH(const struct shelved, shelved, run->history.shelved)
        if (shelved->gpu.uuid)
            *LIST_ADD(*list) = (struct part_in_run){run, &shelved->gpu, shelved};
}

part_list merge_index_gpus(const struct runs *runs)
{
    part_list index = {0};
    LIST_EACH(const struct node, run, runs->record.nodes)
        add_gpus_of_run(&index, run);
    if (index.count)
        qsort(index.at, index.count, sizeof *index.at, compare_parts);
    return index;
}

/* The entries of the index that have this UUID. */
static part_list find_uuid(const part_list *index, const char *uuid)
{
    struct part_in_run *first = bsearch(uuid, index->at, index->count, sizeof *first, compare_uuid);
    if (!first)
        return (part_list){0};
    struct part_in_run *end = first;
    while (first > index->at && compare_uuid(uuid, first - 1) == 0)
        first--;
    while (end < index->at + index->count && compare_uuid(uuid, end) == 0)
        end++;
    return (part_list){first, end - first};
}

static double seen_at(const struct part_in_run *part)
{
    return part->shelved ? part->shelved->result.started : part->run->started;
}

/* One UUID on two hosts at the same time is not a GPU that was moved. */
static bool came_before(const struct part_in_run *earlier, const struct part_in_run *later)
{
    return (earlier->shelved ? seen_at(earlier) : node_ended(earlier->run)) < seen_at(later);
}

bool merge_seen_elsewhere(const part_list *index, const struct node *run)
{
    LIST_EACH(const struct gpu, gpu, run->gpus) {
        part_list all = gpu->uuid ? find_uuid(index, gpu->uuid) : (part_list){0};
        LIST_EACH(const struct part_in_run, other, all)
            if (other->run != run && came_before(other, &(struct part_in_run){run, gpu, NULL}))
                return true;
    }
    return false;
}

/* Whether a GPU of an earlier run keeps its own entry beside those of this run. */
static bool keeps_entry(const struct gpu *gpu, const struct node *run, struct node *merged)
{
    if (card_is_gone(run, gpu)) {
        past_gpus_add(&merged->history.departed, gpu);
        return false;
    }
    LIST_EACH(const struct gpu, own, run->gpus) {
        bool same_slot = own->bus_id == gpu->bus_id;
        bool both_named = own->uuid && gpu->uuid;
        /* MIG slices share a slot, and only a run of the whole node shows all the current ones. */
        if (both_named ? strcmp(own->uuid, gpu->uuid) == 0 || (same_slot && run->launch.whole_node)
                       : same_slot)
            return false;
    }
    return true;
}

/* The GPUs that the node has now, each as it was last seen. */
static part_list current_gpus(const struct machine *machine, struct node *merged)
{
    part_list current = {0};
    LIST_EACH(const struct node, run, machine->runs) {
        LIST_EACH(const struct past_gpu, past, run->history.departed)
            past_gpus_add(&merged->history.departed,
                          &(struct gpu){.uuid = past->uuid, .bus_id = past->bus_id});
        size_t kept = 0;
        LIST_EACH(const struct part_in_run, earlier, current)
            if (keeps_entry(earlier->gpu, run, merged))
                current.at[kept++] = *earlier;
        current.count = kept;
        LIST_EACH(const struct gpu, gpu, run->gpus)
            *LIST_ADD(current) = (struct part_in_run){run, gpu, NULL};
    }
    return current;
}

/* A retest of one GPU leaves no gap on the others. */
static bool asked_only_of_others(const struct machine *machine, enum check_id check)
{
    LIST_EACH(const struct node, run, machine->runs)
        if (run->settings.wanted[check] && (run->launch.whole_node || !run->gpus.count))
            return false;
    return true;
}

static void merge_checks(const struct run_verdicts *verdicts, const part_list *parts,
                         const struct machine *machine, struct node *merged, struct gpu *gpu)
{
    for (int check = 0; check < CHECK_COUNT; check++) {
        struct merged_check check_result = reruns_merge(verdicts, parts->at, parts->count, check);
        schema_release(&result_schema, &gpu->checks[check]);
        gpu->checks[check] = check_result.result;
        shelve_hidden_attempts(&check_result, check, merged);
        free(check_result.open.at);
        if (check_result.from.run) {
            check_data_copy_gpu(check_result.from.gpu, check, gpu);
            history_add_run(merged, result_origin(check_result.from.run, &check_result.result));
        } else if (merged->settings.wanted[check] && check_infos[check].subject == SUBJECT_GPU &&
                   asked_only_of_others(machine, check)) {
            result_skip(&gpu->checks[check], OUTCOME_NOT_APPLICABLE, REASON_ASKED_OF_OTHERS);
        }
    }
}

/* Adds the runs of that UUID on this machine, and those on others before the GPU came here. */
static void add_past(part_list *past, const struct run_verdicts *verdicts, const part_list *index,
                     const char *uuid, const struct part_in_run *last)
{
    part_list all = find_uuid(index, uuid);
    LIST_EACH(const struct part_in_run, other, all)
        if (run_machine(verdicts, other->run) == run_machine(verdicts, last->run) ||
            came_before(other, last))
            *LIST_ADD(*past) = *other;
}

static void merge_gpu(const struct run_verdicts *verdicts, const part_list *index,
                      const struct machine *machine, struct part_in_run last, struct node *merged)
{
    part_list past = {0};
    if (last.gpu->uuid)
        add_past(&past, verdicts, index, last.gpu->uuid, &last);
    else
        *LIST_ADD(past) = last;
    struct gpu *gpu = LIST_ADD(merged->gpus);
    schema_copy(&gpu_schema, last.gpu, gpu);
    LIST_EACH(const struct part_in_run, other, past)
        if (!gpu->baseline.found && other->gpu->baseline.found)
            copy_over(&baseline_schema, &other->gpu->baseline, &gpu->baseline);
    merge_checks(verdicts, &past, machine, merged, gpu);
    free(past.at);
}

static void shelve_gpu(const struct run_verdicts *verdicts, const part_list *index,
                       const struct part_in_run *last, struct node *merged)
{
    part_list past = {0};
    add_past(&past, verdicts, index, last->gpu->uuid, last);
    /* A rerun of the whole card clears its slices. */
    if (last->gpu->parent_uuid)
        add_past(&past, verdicts, index, last->gpu->parent_uuid, last);
    for (int check = 0; check < CHECK_COUNT; check++) {
        struct merged_check check_result = reruns_merge(verdicts, past.at, past.count, check);
        struct shelved *shelved = NULL;
        LIST_EACH(const struct attempt, attempt, check_result.open)
            if (attempt->severity && text_equal(attempt->from.gpu->uuid, last->gpu->uuid))
                shelved = shelve_attempt(attempt, check, merged);
        if (shelved && !last->gpu->parent_uuid) {
            shelved->result.runs = check_result.result.runs;
            shelved->result.failed_runs = check_result.result.failed_runs;
        }
        schema_release(&result_schema, &check_result.result);
        free(check_result.open.at);
    }
    free(past.at);
}

static bool is_latest(const part_list *index, const struct part_in_run *part)
{
    part_list all = find_uuid(index, part->gpu->uuid);
    const struct part_in_run *latest = all.at;
    LIST_EACH(const struct part_in_run, other, all)
        latest = seen_at(other) > seen_at(latest) ? other : latest;
    return latest && latest->gpu == part->gpu;
}

/* The node that last had a removed GPU keeps its failures, in case the GPU turns up again. */
static void shelve_absent(const struct run_verdicts *verdicts, const part_list *index,
                          const struct machine *machine, struct node *merged)
{
    part_list own = {0};
    LIST_EACH(const struct node, run, machine->runs)
        add_gpus_of_run(&own, run);
    LIST_EACH(const struct part_in_run, part, own) {
        bool present = false;
        LIST_EACH(const struct gpu, gpu, merged->gpus)
            present |= text_equal(gpu->uuid, part->gpu->uuid);
        if (!present && is_latest(index, part))
            shelve_gpu(verdicts, index, part, merged);
    }
    free(own.at);
}

static int compare_places(const void *left, const void *right)
{
    const struct gpu *a = ((const struct part_in_run *)left)->gpu;
    const struct gpu *b = ((const struct part_in_run *)right)->gpu;
    if (a->bus_id != b->bus_id)
        return a->bus_id < b->bus_id ? -1 : 1;
    return strcmp(text_or(a->uuid, ""), text_or(b->uuid, ""));
}

static void drop_tested_from_others(struct node *merged)
{
    size_t kept = 0;
    LIST_EACH(struct gpu, other, merged->other_gpus) {
        if (other->uuid && node_find_gpu(merged, other->uuid) != other)
            schema_release(&gpu_schema, other);
        else
            merged->other_gpus.at[kept++] = *other;
    }
    merged->other_gpus.count = kept;
}

static void forget_those_that_are_back(struct node *merged)
{
    size_t kept = 0;
    LIST_EACH(struct past_gpu, past, merged->history.departed) {
        if (node_has_card(merged, &(struct gpu){.uuid = past->uuid}))
            free(past->uuid);
        else
            merged->history.departed.at[kept++] = *past;
    }
    merged->history.departed.count = kept;
}

void merge_gpus(const struct run_verdicts *verdicts, const part_list *index,
                const struct machine *machine, struct node *merged)
{
    part_list current = current_gpus(machine, merged);
    if (current.count)
        qsort(current.at, current.count, sizeof *current.at, compare_places);
    LIST_EACH(const struct part_in_run, last, current)
        merge_gpu(verdicts, index, machine, *last, merged);
    free(current.at);
    shelve_absent(verdicts, index, machine, merged);
    drop_tested_from_others(merged);
    forget_those_that_are_back(merged);
}
