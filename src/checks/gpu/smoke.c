/* The identity and struct-write checks: tiny kernels that show whether and where they ran. */
#include "checks/gpu/smoke.h"

#include "checks/gpu/context.h"
#include "kernels/images.h"
#include "model/terms.h"

enum {
    UNANSWERED = -1
};

int identity_load(struct identity *identity)
{
    *identity = (struct identity){0};
    int status = gpu_ops.load_linked_module(identity_image, &identity->module);
    if (status == 0)
        return gpu_ops.find_kernel(identity->module, "identify", &identity->kernel);
    return status == GPU_DECLINED ? 0 : -1;
}

void identity_unload(struct identity *identity)
{
    gpu_ops.unload_module(identity->module);
    *identity = (struct identity){0};
}

static int ask_kernel(const struct identity *identity, struct gpu_stream *stream, int *ordinal)
{
    struct identity_answer answer = {UNANSWERED, UNANSWERED};
    struct identity_arguments in = {stream->scratch};
    if (stream_upload(stream, in.answer, &answer, sizeof answer) < 0 ||
        gpu_ops.launch(identity->kernel, 1, 1, 0, &in, stream->handle) < 0 ||
        stream_download(stream, &answer, in.answer, sizeof answer) < 0)
        return -1;
    if (answer.status == UNANSWERED)
        return stream_kernel_did_not_run();
    *ordinal = answer.ordinal;
    return gpu_ops.check_device_query(answer.status);
}

int identity_verify(const struct identity *identity, struct gpu_stream *stream, int chosen,
                    struct result *result)
{
    int seen;
    if (gpu_ops.current_device(&seen) < 0 ||
        (seen == chosen && identity->kernel && ask_kernel(identity, stream, &seen) < 0))
        return -1;
    struct error_tally tally = {0};
    tally_note(&tally, 0, (unsigned)chosen, (unsigned)seen);
    tally_report(&tally, MISMATCH_DEVICE, result);
    return 0;
}

static int identify_device(struct check_context *context)
{
    struct result *result = &context->measured.result;
    struct identity identity;
    int status = identity_load(&identity);
    if (status == 0 && !identity.kernel)
        result_skip(result, OUTCOME_UNAVAILABLE, "%s",
                    context->measured.inventory.mps_client
                        ? "under MPS a kernel cannot ask for its device"
                        : "this build's device runtime does not load on this GPU");
    if (status == 0)
        status = identity_verify(&identity, &context->stream, context->device, result);
    identity_unload(&identity);
    return status;
}

const struct check check_identity = {.on_worker = identify_device};

/* A kernel that silently never ran leaves the host's values in place. */
static int write_struct(struct check_context *context)
{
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

const struct check check_struct_write = {.on_worker = write_struct};
