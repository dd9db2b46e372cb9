/*
 * Drives GPUs in the three ways that programs do: a thread for each GPU, one thread for all, and
 * several threads on one. Each way checks its sums and the device that its kernels ran on.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "checks/gpu/context.h"
#include "checks/gpu/smoke.h"
#include "checks/gpu/vectors.h"
#include "checks/node_run.h"

enum {
    THREADS_ON_ONE_GPU = 4,
    ARRAY_BYTES = 4 << 20,
    ARRAY_SHARE = 1024,
};

struct target {
    const char *uuid;
    int device;
    struct device_context *context;
    struct identity identity;
    size_t array_bytes;
    struct result result;
};

/* One stream's work on one GPU. */
struct io_thread {
    struct target *target;
    const char *what;
    word seed;
    struct gpu_stream stream;
    struct vector_arguments vectors;
    struct result result;
    pthread_t thread;
    bool threaded;
};

/* A call's failure belongs to the thread, so it is moved to the GPU that it concerns. */
static void keep_failure(struct result *result)
{
    struct failure failure = call_take_failure();
    if (failure.kind != FAILURE_NONE)
        result_fail(result, failure);
}

static int open_target(struct target *target)
{
    size_t memory;
    if (gpu_ops.find_device(target->uuid, &target->device) < 0 ||
        gpu_ops.total_memory(target->device, &memory) < 0 ||
        gpu_ops.open_context(target->device, &target->context) < 0)
        return -1;
    target->array_bytes = size_within((double)memory, ARRAY_BYTES, ARRAY_SHARE);
    return identity_load(&target->identity);
}

static void *open_in_thread(void *argument)
{
    struct io_thread *errand = argument;
    open_target(errand->target);
    keep_failure(&errand->result);
    return NULL;
}

static void begin(struct io_thread *errand)
{
    struct gpu_stream *stream = &errand->stream;
    if (gpu_ops.set_context(errand->target->context) == 0 && stream_open(stream) == 0 &&
        vectors_create(&errand->vectors, stream, errand->target->array_bytes, errand->seed) == 0)
        vectors_add(&errand->vectors, stream, errand->what, false);
    keep_failure(&errand->result);
}

static void end(struct io_thread *errand)
{
    const struct target *target = errand->target;
    struct result *result = &errand->result;
    if (gpu_ops.set_context(target->context) == 0 && result->outcome != OUTCOME_FAILED &&
        identity_verify(&target->identity, &errand->stream, target->device, result) == 0)
        stream_collect(&errand->stream, result);
    vectors_release(&errand->vectors);
    stream_close(&errand->stream);
    keep_failure(result);
}

static void *work_in_thread(void *errand)
{
    begin(errand);
    end(errand);
    return NULL;
}

static void run_in_threads(struct io_thread *errands, size_t count, void *(*work)(void *))
{
    for (size_t i = 0; i < count; i++) {
        int cause = pthread_create(&errands[i].thread, NULL, work, &errands[i]);
        errands[i].threaded = cause == 0;
        if (cause)
            result_skip(&errands[i].result, OUTCOME_NOT_RUN, "pthread_create: %s", strerror(cause));
    }
    for (size_t i = 0; i < count; i++)
        if (errands[i].threaded)
            pthread_join(errands[i].thread, NULL);
}

/* All GPUs have work queued before the first is waited for. */
static void run_in_this_thread(struct io_thread *errands, size_t count)
{
    for (size_t i = 0; i < count; i++)
        begin(&errands[i]);
    for (size_t i = 0; i < count; i++)
        end(&errands[i]);
}

static const struct way {
    const char *what;
    size_t errands_per_gpu;
    void *(*thread)(void *errand); /* NULL: the calling thread does it all */
} ways[] = {
    {"opening", 1, open_in_thread},
    {"a thread for each GPU", 1, work_in_thread},
    {"one thread for all GPUs", 1, NULL},
    {"four threads on one GPU", THREADS_ON_ONE_GPU, work_in_thread},
};

static void drive(struct target *targets, size_t target_count, const struct way *way, word *seed)
{
    struct io_thread *errands = xcalloc(target_count * way->errands_per_gpu, sizeof *errands);
    size_t count = 0;
    for (size_t i = 0; i < target_count * way->errands_per_gpu; i++) {
        struct target *target = &targets[i % target_count];
        if (target->result.outcome == OUTCOME_PASSED)
            errands[count++] =
                (struct io_thread){.target = target, .what = way->what, .seed = ++*seed};
    }
    if (way->thread)
        run_in_threads(errands, count, way->thread);
    else
        run_in_this_thread(errands, count);
    for (size_t i = 0; i < count; i++) {
        result_combine(&errands[i].target->result, &errands[i].result);
        schema_release(&result_schema, &errands[i].result);
    }
    free(errands);
}

/* The order is {"uuids": [...]}. The answer has a struct result under each of them. */
static int on_worker(struct check_context *context, const json_t *order, json_t *answer)
{
    const json_t *uuids = json_object_get(order, "uuids");
    size_t count = json_array_size(uuids);
    struct target *targets = xcalloc(count, sizeof *targets);
    for (size_t i = 0; i < count; i++) {
        targets[i].uuid = json_string_value(json_array_get(uuids, i));
        targets[i].result.outcome = OUTCOME_PASSED;
    }
    word *seed = context_state(context, CHECK_THREADS, sizeof *seed);
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        drive(targets, count, &ways[i], seed);

    for (struct target *target = targets; target < targets + count; target++) {
        if (target->context && gpu_ops.set_context(target->context) == 0)
            identity_unload(&target->identity);
        keep_failure(&target->result);
        json_object_set_new(answer, target->uuid, schema_encode(&result_schema, &target->result));
        schema_release(&result_schema, &target->result);
    }
    free(targets);
    return gpu_ops.set_context(context->device_context);
}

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

/*
 * The check runs in the enumerators, which see the GPUs that a rank's own program would see. Each
 * takes only the GPUs that its ranks were given.
 */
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

const struct check check_threads = {.on_worker = on_worker, .on_leader = on_leader, .heavy = true};
