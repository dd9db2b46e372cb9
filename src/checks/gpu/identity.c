#include "checks/gpu/identity.h"

#include "checks/gpu/context.h"
#include "kernels/images.h"
#include "model/terms.h"

enum {
    UNANSWERED = -1
};

int identity_load(struct identity *identity)
{
    *identity = (struct identity){0};
    call_begin("cuModuleLoadData");
    CUresult error = cuda.cuModuleLoadData(&identity->module, identity_image);
    if (error == CUDA_SUCCESS)
        return CU(cuModuleGetFunction, &identity->kernel, identity->module, "identify");
    identity->module = NULL;
    /* MPS refuses the device runtime, and a linked module has no PTX for a newer GPU. */
    bool impossible = error == CUDA_ERROR_CDP_NOT_SUPPORTED || error == CUDA_ERROR_NOT_SUPPORTED ||
                      error == CUDA_ERROR_NO_BINARY_FOR_GPU;
    return impossible ? 0 : cuda_check("cuModuleLoadData", error);
}

void identity_unload(struct identity *identity)
{
    if (identity->module)
        CU(cuModuleUnload, identity->module);
    *identity = (struct identity){0};
}

static int ask_kernel(const struct identity *identity, struct gpu_stream *stream, int *ordinal)
{
    struct identity_answer answer = {UNANSWERED, UNANSWERED};
    struct identity_arguments in = {stream->scratch};
    if (stream_upload(stream, in.answer, &answer, sizeof answer) < 0 ||
        CU(cuLaunchKernel, identity->kernel, 1, 1, 1, 1, 1, 1, 0, stream->handle, (void *[]){&in},
           NULL) < 0 ||
        stream_download(stream, &answer, in.answer, sizeof answer) < 0)
        return -1;
    if (answer.status == UNANSWERED)
        return stream_kernel_did_not_run();
    *ordinal = answer.ordinal;
    return cuda_check("cudaGetDevice, in a kernel", (CUresult)answer.status);
}

int identity_verify(const struct identity *identity, struct gpu_stream *stream, CUdevice chosen,
                    struct result *result)
{
    CUdevice seen;
    if (CU(cuCtxGetDevice, &seen) < 0 ||
        (seen == chosen && identity->kernel && ask_kernel(identity, stream, &seen) < 0))
        return -1;
    struct error_tally tally = {0};
    tally_note(&tally, 0, (unsigned)chosen, (unsigned)seen);
    tally_report(&tally, MISMATCH_DEVICE, result);
    return 0;
}

static int on_worker(struct check_context *context, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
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

const struct check check_identity = {.on_worker = on_worker};
