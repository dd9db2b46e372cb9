/* Verified full load, in slices, for the sustained and burn checks. */
#pragma once

#include "checks/check.h"

/*
 * The order is {"seconds": s}, and {"last": true} besides on the slice after which everything is to
 * be freed. The answer is {"tflop_s": rate} for this slice, where GEMM ran. It sets no metric.
 *
 * A slice leaves the GPU 0.2 s of work for the pause before the next. Its work is bounded too, so
 * on a GPU with next to no memory it ends early. 1 GiB of memory (or a third) and context->stream
 * stay free for other orders in between.
 */
int load_run(struct check_context *context, const json_t *order, json_t *answer);
