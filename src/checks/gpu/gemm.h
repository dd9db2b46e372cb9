/* Matrix products on random data, each compared bit for bit with the first. */
#pragma once

#include "checks/gpu/context.h"

/* bf16, or the nearest that the GPU has. */
enum precision precision_usual(const struct check_context *context);

struct products {
    const struct precision_info *info;
    struct gpu_stream *stream;
    struct matmul *matmul;
    unsigned side_bits;
    device_address a, b, product, reference;
};

/*
 * Needs gpu_ops.matmul->load(). Queues one product with a known answer, for stream_collect(), and
 * the reference. May give GPU_DECLINED. They must be released then, and after a failure too.
 */
int products_create(struct products *products, const struct check_context *context,
                    struct gpu_stream *stream, enum precision precision);
void products_release(struct products *products);

/* Queues a timed product, and its comparison for stream_collect(). */
int products_repeat(struct products *products);

double products_tflop_s(const struct products *products, double seconds_each);
