/*
 * Drives GPUs in the three ways that programs do: a thread for each GPU, one thread for all, and
 * several threads on one. Each way checks its sums and the device that its kernels ran on.
 */
#include "checks/gpu/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "checks/gpu/context.h"
#include "checks/gpu/identity.h"
#include "checks/gpu/vectors.h"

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

int threads_run(struct check_context *context, const json_t *order, json_t *answer)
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
