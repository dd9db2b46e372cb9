/* Verified full load, in slices, for the sustained and burn checks. */
#pragma once

#include "checks/check.h"

/*
 * The order is {"seconds": s}, and {"last": true} besides on the slice after which everything is to
 * be freed. The answer is {"tflop_s": rate} for this slice, where GEMM ran. It sets no metric.
 */
int load_run(struct bench *bench, const json_t *order, json_t *answer);
