/* A kernel that silently never ran leaves the host's values in place. */
#include "checks/gpu/context.h"

static int on_worker(struct check_context *context, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    struct gpu_stream *stream = &context->stream;
    struct point point = {10, 10};
    struct point_arguments in = {stream->scratch};
    if (stream_upload(stream, in.point, &point, sizeof point) < 0 ||
        stream_launch(stream, KERNEL_POINT_WRITE, 1, &in) < 0 ||
        stream_download(stream, &point, in.point, sizeof point) < 0)
        return -1;
    struct error_tally tally = {0};
    word right = double_bits(POINT_WRITTEN);
    tally_note(&tally, offsetof(struct point, x), right, double_bits(point.x));
    tally_note(&tally, offsetof(struct point, y), right, double_bits(point.y));
    tally_report(&tally, "x and y, from 10 to 100", &context->measured.result);
    return 0;
}

const struct check check_struct_write = {.on_worker = on_worker};
