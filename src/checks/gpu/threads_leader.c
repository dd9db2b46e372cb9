/*
 * The leader's half of the threads check. It runs in the enumerators, which see the GPUs that a
 * rank's own program would see, and each takes only the GPUs that its ranks were given.
 */
#include <stdlib.h>

#include "base/text.h"
#include "checks/gpu/threads.h"
#include "checks/node_run.h"

/* Its own worker, where the enumerator cannot see the GPU: CUDA shows a process one MIG slice. */
static struct worker_ref *choose_driver(const struct node_run *run, const struct gpu_slot *slot)
{
    int rank = slot->gpu->local_rank;
    if (slot->halted)
        return NULL;
    LIST_EACH(const struct cuda_device, device, run->node->ranks.at[rank].view.devices)
        if (text_equal(device->uuid, slot->gpu->uuid) && !worker_lost(run->enumerators[rank]))
            return run->enumerators[rank];
    return slot->worker;
}

static bool first_of_its_driver(struct worker_ref *const *drivers, size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++)
        if (drivers[earlier] == drivers[index])
            return false;
    return drivers[index];
}

static void give_order(const struct node_run *run, struct worker_ref *const *drivers, size_t first)
{
    json_t *uuids = json_array();
    for (size_t i = first; i < run->slots.count; i++)
        if (drivers[i] == drivers[first])
            json_array_append_new(uuids, json_string(run->slots.at[i].gpu->uuid));
    run_order_worker(run, drivers[first], run->slots.at[first].gpu, CHECK_THREADS,
                     json_pack("{so}", "uuids", uuids));
}

static void collect(const struct node_run *run, struct worker_ref *const *drivers, size_t first)
{
    json_t *reply = worker_await(drivers[first]);
    const json_t *answer = json_object_get(reply, "answer");
    const json_t *seconds = json_object_get(json_object_get(reply, "result"), "seconds");
    for (size_t i = first; i < run->slots.count; i++) {
        struct gpu *gpu = run->slots.at[i].gpu;
        struct result *result = &gpu->checks[CHECK_THREADS];
        if (drivers[i] != drivers[first])
            continue;
        if (reply)
            schema_decode(&result_schema, json_object_get(answer, gpu->uuid), result,
                          &(struct error){0});
        else
            worker_record_loss(drivers[first], result);
        result->seconds = json_number_value(seconds);
    }
    json_decref(reply);
}

static void on_leader(struct node_run *run)
{
    size_t count = run->slots.count;
    struct worker_ref **drivers = xcalloc(count, sizeof *drivers);
    for (size_t i = 0; i < count; i++) {
        const struct gpu_slot *slot = &run->slots.at[i];
        drivers[i] = choose_driver(run, slot);
        if (!drivers[i])
            result_skip(&slot->gpu->checks[CHECK_THREADS], OUTCOME_NOT_RUN, "%s", slot->halted);
        else if (drivers[i] != slot->worker)
            worker_dismiss(slot->worker); /* in exclusive-process mode, there is no room for both */
    }
    pool_await_exits();
    for (size_t i = 0; i < count; i++)
        if (first_of_its_driver(drivers, i))
            give_order(run, drivers, i);
    for (size_t i = 0; i < count; i++)
        if (first_of_its_driver(drivers, i))
            collect(run, drivers, i);
    free(drivers);
}

const struct check check_threads = {
    .on_worker = threads_run, .on_leader = on_leader, .heavy = true};
