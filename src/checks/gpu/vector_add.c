/* Five elements that the host verifies, then large arrays. */
#include "checks/gpu/context.h"
#include "checks/gpu/vectors.h"

enum {
    SMALL_COUNT = 5,
    SMALL_QUADS = 2,
    LARGE_BYTES = 64 << 20,
    LARGE_SHARE = 64,
};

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

static int on_worker(struct check_context *context, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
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

const struct check check_vector_add = {.on_worker = on_worker};
