/* SKELETON: the inventory and the kernels are still to come. */
#include "checks/bench.h"

static int run(struct bench *bench, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    if (cuda_start() < 0 || cuda_find_device(bench->uuid, &bench->device) < 0 ||
        CU(cuDevicePrimaryCtxRetain, &bench->context, bench->device) < 0 ||
        CU(cuCtxSetCurrent, bench->context) < 0)
        return -1;
    return CU(cuStreamCreate, &bench->stream, CU_STREAM_NON_BLOCKING);
}

const struct check check_context = {.run = run};
