/* Verified full load, in slices, for the sustained and burn checks. */
#pragma once

#include "checks/check.h"

struct load_order {
    double seconds;
    bool last; /* everything is freed after this slice */
};

struct load_answer {
    struct fact tflop_s; /* of this slice, if GEMM ran */
};

extern const struct schema load_order_schema, load_answer_schema;

/*
 * Runs one slice, and sets no metric.
 *
 * A slice leaves the GPU 0.2 s of work for the pause before the next. Its work is bounded too, so
 * on a GPU with next to no memory it ends early. 1 GiB of memory (or a third) and context->stream
 * stay free for other orders in between.
 */
int load_run(struct check_context *context);
