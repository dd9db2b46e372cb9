/*
 * The leader's half of the threads check. It runs in the scouts, which see the GPUs that a rank's
 * own program would see, and each takes only the GPUs that its ranks were given.
 */
#include <stdlib.h>

#include "base/text.h"
#include "checks/gpu/threads.h"
#include "checks/node_run.h"

/* Its own worker, where the scout cannot see the GPU: CUDA shows a process one MIG slice. */
static struct hand *choose_driver(const struct rig *rig, const struct station *station)
{
    int rank = station->gpu->local_rank;
    if (station->halted)
        return NULL;
    LIST_EACH(const struct cuda_device, device, rig->node->ranks.at[rank].view.devices)
        if (text_equal(device->uuid, station->gpu->uuid) && !hand_lost(rig->scouts[rank]))
            return rig->scouts[rank];
    return station->hand;
}

static bool first_of_its_driver(struct hand *const *drivers, size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++)
        if (drivers[earlier] == drivers[index])
            return false;
    return drivers[index];
}

static void give_order(const struct rig *rig, struct hand *const *drivers, size_t first)
{
    json_t *uuids = json_array();
    for (size_t i = first; i < rig->stations.count; i++)
        if (drivers[i] == drivers[first])
            json_array_append_new(uuids, json_string(rig->stations.at[i].gpu->uuid));
    rig_order_hand(rig, drivers[first], rig->stations.at[first].gpu, CHECK_THREADS,
                   json_pack("{so}", "uuids", uuids));
}

static void collect(const struct rig *rig, struct hand *const *drivers, size_t first)
{
    json_t *reply = hand_await(drivers[first]);
    const json_t *answer = json_object_get(reply, "answer");
    const json_t *seconds = json_object_get(json_object_get(reply, "result"), "seconds");
    for (size_t i = first; i < rig->stations.count; i++) {
        struct gpu *gpu = rig->stations.at[i].gpu;
        struct result *result = &gpu->checks[CHECK_THREADS];
        if (drivers[i] != drivers[first])
            continue;
        if (reply)
            layout_decode(&result_layout, json_object_get(answer, gpu->uuid), result,
                          &(struct error){0});
        else
            rig_record_loss(drivers[first], result);
        result->seconds = json_number_value(seconds);
    }
    json_decref(reply);
}

static void conduct(struct rig *rig)
{
    size_t count = rig->stations.count;
    struct hand **drivers = xcalloc(count, sizeof *drivers);
    for (size_t i = 0; i < count; i++) {
        const struct station *station = &rig->stations.at[i];
        drivers[i] = choose_driver(rig, station);
        if (!drivers[i])
            result_skip(&station->gpu->checks[CHECK_THREADS], OUTCOME_NOT_RUN, "%s",
                        station->halted);
        else if (drivers[i] != station->hand)
            hand_dismiss(station->hand); /* in exclusive-process mode, there is no room for both */
    }
    crew_await_departures();
    for (size_t i = 0; i < count; i++)
        if (first_of_its_driver(drivers, i))
            give_order(rig, drivers, i);
    for (size_t i = 0; i < count; i++)
        if (first_of_its_driver(drivers, i))
            collect(rig, drivers, i);
    free(drivers);
}

const struct check check_threads = {.run = threads_run, .conduct = conduct, .heavy = true};
