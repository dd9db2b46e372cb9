/* Verified vector addition, and the vector-add and memory-bandwidth checks that consist of it. */
#include "checks/gpu/vectors.h"

#include "checks/gpu/buffer.h"
#include "checks/gpu/context.h"

enum {
    SMALL_COUNT = 5,
    SMALL_QUADS = 2,
    LARGE_BYTES = 64 << 20,
    LARGE_SHARE = 64,
    BANDWIDTH_SHARE = 32,
    BANDWIDTH_ROUNDS = 3,
};
static const size_t BANDWIDTH_BYTES = (size_t)2 << 30;

int vectors_create(struct vector_arguments *vectors, struct gpu_stream *stream, size_t bytes,
                   word seed)
{
    *vectors = (struct vector_arguments){.quads = bytes / BUFFER_ALIGNMENT, .seed = scramble(seed)};
    if (buffer_allocate(&vectors->a, 3 * bytes) < 0)
        return -1;
    vectors->b = vectors->a + bytes;
    vectors->sum = vectors->b + bytes;
    return stream_launch(stream, KERNEL_VECTOR_FILL, vectors->quads, vectors);
}

void vectors_release(struct vector_arguments *vectors)
{
    gpu_ops.release(vectors->a);
    *vectors = (struct vector_arguments){0};
}

int vectors_add(struct vector_arguments *vectors, struct gpu_stream *stream, const char *what,
                bool timed)
{
    if (buffer_poison(stream, vectors->sum, vectors->quads * BUFFER_ALIGNMENT) < 0 ||
        (timed && stream_start_timer(stream) < 0) ||
        stream_launch(stream, KERNEL_VECTOR_ADD, vectors->quads, vectors) < 0 ||
        (timed && stream_stop_timer(stream) < 0))
        return -1;
    vectors->tally = stream_tally(stream, what);
    return stream_launch(stream, KERNEL_VECTOR_VERIFY, vectors->quads, vectors);
}

static int add_small(struct gpu_stream *stream, struct result *result)
{
    static const float right[SMALL_COUNT] = {11, 22, 33, 44, 55};
    float arrays[3][4 * SMALL_QUADS] = {{1, 2, 3, 4, 5}, {10, 20, 30, 40, 50}};
    struct vector_arguments add = {.a = stream->scratch,
                                   .b = stream->scratch + sizeof *arrays,
                                   .sum = stream->scratch + 2 * sizeof *arrays,
                                   .quads = SMALL_QUADS};
    if (stream_upload(stream, add.a, arrays, sizeof arrays) < 0 ||
        stream_launch(stream, KERNEL_VECTOR_ADD, add.quads, &add) < 0 ||
        stream_download(stream, arrays[2], add.sum, sizeof *arrays) < 0)
        return -1;
    struct error_tally tally = {0};
    for (size_t i = 0; i < SMALL_COUNT; i++)
        tally_note(&tally, i * sizeof(float), float_bits(right[i]), float_bits(arrays[2][i]));
    tally_report(&tally, "five elements", result);
    return 0;
}

/* Five elements that the host verifies, then large arrays. */
static int add_vectors(struct check_context *context)
{
    struct gpu_stream *stream = &context->stream;
    struct vector_arguments vectors = {0};
    bool failed =
        add_small(stream, &context->measured.result) < 0 ||
        vectors_create(&vectors, stream, context_size(context, LARGE_BYTES, LARGE_SHARE), 1) < 0 ||
        vectors_add(&vectors, stream, "large arrays", false) < 0 ||
        stream_collect(stream, &context->measured.result) < 0;
    vectors_release(&vectors);
    return failed ? -1 : 0;
}

const struct check check_vector_add = {.on_worker = add_vectors};

static int time_additions(struct check_context *context, struct vector_arguments *vectors,
                          size_t bytes)
{
    struct gpu_stream *stream = &context->stream;
    double seconds;
    for (int round = 0; round < BANDWIDTH_ROUNDS; round++)
        if (vectors_add(vectors, stream, "vector add", true) < 0)
            return -1;
    if (stream_read_timers(stream, &seconds) < 0 ||
        stream_collect(stream, &context->measured.result) < 0)
        return -1;
    context_record(context, METRIC_MEMORY, 3 * (double)bytes / seconds / 1e9);
    return 0;
}

/* The speed of device memory, by vector add on arrays far larger than the L2 cache. */
static int measure_bandwidth(struct check_context *context)
{
    struct vector_arguments vectors;
    size_t bytes = context_size(context, BANDWIDTH_BYTES, BANDWIDTH_SHARE);
    int status = vectors_create(&vectors, &context->stream, bytes, 2);
    if (status == 0)
        status = time_additions(context, &vectors, bytes);
    vectors_release(&vectors);
    return status;
}

const struct check check_memory_bandwidth = {.on_worker = measure_bandwidth};
