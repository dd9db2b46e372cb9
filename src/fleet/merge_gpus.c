#include <stdlib.h>
#include <string.h>

#include "fleet/departure.h"
#include "fleet/merge_parts.h"
#include "util/text.h"

static int compare_uuid(const void *uuid, const void *sighting)
{
    return strcmp(uuid, ((const struct sighting *)sighting)->gpu->uuid);
}

static int compare_sightings(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    int by_uuid = compare_uuid(a->gpu->uuid, b);
    return by_uuid ? by_uuid : (a->run > b->run) - (a->run < b->run);
}

sighting_list merge_index_gpus(const struct runs *runs)
{
    sighting_list index = {0};
    LIST_EACH(const struct node, run, runs->record.nodes)
        LIST_EACH(const struct gpu, gpu, run->gpus)
            if (gpu->uuid)
                *LIST_ADD(index) = (struct sighting){run, gpu};
    if (index.count)
        qsort(index.at, index.count, sizeof *index.at, compare_sightings);
    return index;
}

/* The stretch of the index that has this UUID, which must be there. */
static sighting_list find_sightings(const sighting_list *index, const char *uuid)
{
    struct sighting *first = bsearch(uuid, index->at, index->count, sizeof *first, compare_uuid);
    struct sighting *end = first;
    while (first > index->at && compare_uuid(uuid, first - 1) == 0)
        first--;
    while (end < index->at + index->count && compare_uuid(uuid, end) == 0)
        end++;
    return (sighting_list){first, end - first};
}

/* One UUID on two hosts at the same time is not a GPU that was moved. */
static bool came_before(const struct node *earlier, const struct node *later)
{
    return node_ended(earlier) < later->started;
}

bool merge_seen_elsewhere(const sighting_list *index, const struct node *run)
{
    LIST_EACH(const struct gpu, gpu, run->gpus) {
        sighting_list all = gpu->uuid ? find_sightings(index, gpu->uuid) : (sighting_list){0};
        LIST_EACH(const struct sighting, other, all)
            if (other->run != run && came_before(other->run, run))
                return true;
    }
    return false;
}

/* Whether a GPU of an earlier run keeps its own entry beside those of this run. */
static bool outlasts(const struct gpu *gpu, const struct node *run, struct node *merged)
{
    if (departure_seen(run, gpu)) {
        departure_note(&merged->history.departed, gpu);
        return false;
    }
    LIST_EACH(const struct gpu, own, run->gpus) {
        bool same_slot = own->bus_id == gpu->bus_id;
        bool both_named = own->uuid && gpu->uuid;
        /* MIG slices share a slot; a run of the whole node shows how the card is cut now. */
        if (both_named ? strcmp(own->uuid, gpu->uuid) == 0 || (same_slot && run->launch.whole_node)
                       : same_slot)
            return false;
    }
    return true;
}

/* The GPUs that the node has now, each as it was last seen. */
static sighting_list current_gpus(const struct machine *machine, struct node *merged)
{
    sighting_list current = {0};
    for (const struct node *run = machine->runs; run < machine->runs + machine->count; run++) {
        LIST_EACH(const struct past_gpu, past, run->history.departed)
            departure_note(&merged->history.departed,
                           &(struct gpu){.uuid = past->uuid, .bus_id = past->bus_id});
        size_t kept = 0;
        LIST_EACH(const struct sighting, earlier, current)
            if (outlasts(earlier->gpu, run, merged))
                current.at[kept++] = *earlier;
        current.count = kept;
        LIST_EACH(const struct gpu, gpu, run->gpus)
            *LIST_ADD(current) = (struct sighting){run, gpu};
    }
    return current;
}

static void take_series(const struct gpu *from, struct gpu *to)
{
    to->series.count = 0;
    LIST_EACH(const struct state_sample, sample, from->series)
        *LIST_ADD(to->series) = *sample;
}

static void take_free_memory(const struct coverage *from, struct coverage *to)
{
    to->free_bytes = from->free_bytes;
    free(to->headroom_reason);
    to->headroom_reason = xstrdup(from->headroom_reason);
}

/* With a result go the figures and the readings that were taken for it. */
static void take_belongings(const struct gpu *from, enum check_id check, struct gpu *to)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (metric_infos[metric].check == check)
            to->metrics[metric] = from->metrics[metric];
    if (check == CHECK_STATE) {
        merge_replace(&device_state_layout, &from->state, &to->state);
    } else if (check == CHECK_CONTEXT && fact_known(from->inventory.sms)) {
        merge_replace(&inventory_layout, &from->inventory, &to->inventory);
    } else if (check == CHECK_ALLOCATION) {
        take_free_memory(&from->coverage, &to->coverage);
        to->coverage.allocated_bytes = from->coverage.allocated_bytes;
    } else if (check == CHECK_MEMORY_SWEEP) {
        take_free_memory(&from->coverage, &to->coverage);
        to->coverage.swept_bytes = from->coverage.swept_bytes;
    } else if (check == CHECK_HOST_BANDWIDTH) {
        to->locality.cores = from->locality.cores;
    } else if (check == CHECK_SM) {
        to->coverage.sms_tested = from->coverage.sms_tested;
    } else if ((check == CHECK_SUSTAINED || check == CHECK_BURN) && from->series.count) {
        take_series(from, to);
    }
}

static void remember_origin(struct node *merged, struct past_run origin)
{
    LIST_EACH(const struct past_run, known, merged->history.runs)
        if (known->started == origin.started)
            return;
    *LIST_ADD(merged->history.runs) = origin;
}

/* A retest of one GPU leaves no gap on the others. */
static bool asked_only_of_others(const struct machine *machine, enum check_id check)
{
    for (const struct node *run = machine->runs; run < machine->runs + machine->count; run++)
        if (run->settings.wanted[check] && (run->launch.whole_node || !run->gpus.count))
            return false;
    return true;
}

static void merge_checks(const struct hindsight *hindsight, const sighting_list *sightings,
                         const struct machine *machine, struct node *merged, struct gpu *gpu)
{
    for (int check = 0; check < CHECK_COUNT; check++) {
        struct standing standing =
            attempts_settle(hindsight, sightings->at, sightings->count, check);
        layout_release(&result_layout, &gpu->checks[check]);
        gpu->checks[check] = standing.result;
        if (standing.from.run) {
            take_belongings(standing.from.gpu, check, gpu);
            remember_origin(merged, attempts_origin(standing.from.run, &standing.result));
        } else if (merged->settings.wanted[check] && !check_infos[check].of_node &&
                   asked_only_of_others(machine, check)) {
            result_skip(&gpu->checks[check], OUTCOME_NOT_APPLICABLE,
                        "it was asked only of the node's other GPUs");
        }
    }
}

static void merge_gpu(const struct hindsight *hindsight, const sighting_list *index,
                      const struct machine *machine, struct sighting last, struct node *merged)
{
    sighting_list sightings = {0};
    sighting_list all =
        last.gpu->uuid ? find_sightings(index, last.gpu->uuid) : (sighting_list){&last, 1};
    struct gpu *gpu = LIST_ADD(merged->gpus);
    layout_copy(&gpu_layout, last.gpu, gpu);
    LIST_EACH(const struct sighting, other, all) {
        if (hindsight_machine(hindsight, other->run) != machine &&
            !came_before(other->run, last.run))
            continue;
        *LIST_ADD(sightings) = *other;
        if (!gpu->baseline.found && other->gpu->baseline.found)
            merge_replace(&baseline_layout, &other->gpu->baseline, &gpu->baseline);
    }
    merge_checks(hindsight, &sightings, machine, merged, gpu);
    free(sightings.at);
}

static int compare_places(const void *left, const void *right)
{
    const struct gpu *a = ((const struct sighting *)left)->gpu;
    const struct gpu *b = ((const struct sighting *)right)->gpu;
    if (a->bus_id != b->bus_id)
        return a->bus_id < b->bus_id ? -1 : 1;
    return strcmp(text_or(a->uuid, ""), text_or(b->uuid, ""));
}

static void drop_tested_from_others(struct node *merged)
{
    size_t kept = 0;
    LIST_EACH(struct gpu, other, merged->other_gpus) {
        if (other->uuid && node_find_gpu(merged, other->uuid) != other)
            layout_release(&gpu_layout, other);
        else
            merged->other_gpus.at[kept++] = *other;
    }
    merged->other_gpus.count = kept;
}

static void forget_those_that_are_back(struct node *merged)
{
    size_t kept = 0;
    LIST_EACH(struct past_gpu, past, merged->history.departed) {
        if (departure_holds(merged, &(struct gpu){.uuid = past->uuid}))
            free(past->uuid);
        else
            merged->history.departed.at[kept++] = *past;
    }
    merged->history.departed.count = kept;
}

void merge_gpus(const struct hindsight *hindsight, const sighting_list *index,
                const struct machine *machine, struct node *merged)
{
    sighting_list current = current_gpus(machine, merged);
    if (current.count)
        qsort(current.at, current.count, sizeof *current.at, compare_places);
    LIST_EACH(const struct sighting, last, current)
        merge_gpu(hindsight, index, machine, *last, merged);
    free(current.at);
    drop_tested_from_others(merged);
    forget_those_that_are_back(merged);
}
