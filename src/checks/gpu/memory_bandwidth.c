/* The speed of device memory, by vector add on arrays far larger than the L2 cache. */
#include "checks/gpu/context.h"
#include "checks/gpu/vectors.h"

static const size_t ARRAY_BYTES = (size_t)2 << 30;

enum {
    ARRAY_SHARE = 32,
    ROUNDS = 3,
};

static int measure(struct check_context *context, struct vector_arguments *vectors, size_t bytes)
{
    struct gpu_stream *stream = &context->stream;
    double seconds;
    for (int round = 0; round < ROUNDS; round++)
        if (vectors_add(vectors, stream, "vector add", true) < 0)
            return -1;
    if (stream_read_timers(stream, &seconds) < 0 ||
        stream_collect(stream, &context->measured.result) < 0)
        return -1;
    context_record(context, METRIC_MEMORY, 3 * (double)bytes / seconds / 1e9);
    return 0;
}

static int on_worker(struct check_context *context, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    struct vector_arguments vectors;
    size_t bytes = context_size(context, ARRAY_BYTES, ARRAY_SHARE);
    int status = vectors_create(&vectors, &context->stream, bytes, 2);
    if (status == 0)
        status = measure(context, &vectors, bytes);
    vectors_release(&vectors);
    return status;
}

const struct check check_memory_bandwidth = {.on_worker = on_worker, .heavy = true, .timed = true};
