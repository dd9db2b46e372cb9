/* Matrix products through cuBLASLt, opened at run time. */
#pragma once

#include "device/nvidia/cuda.h"

enum precision {
    PRECISION_FP64,
    PRECISION_FP32,
    PRECISION_TF32,
    PRECISION_FP16,
    PRECISION_BF16,
    PRECISION_FP8, /* E4M3, with a product in bf16 */
    PRECISION_COUNT,
};

/* The library has no code for that precision on that GPU: fp8 on Ada before CUDA 12.1.1, say. */
enum {
    CUBLAS_DECLINED = 1
};

struct multiplier;

/* Gives NULL, or why the library cannot be used. It touches no GPU. */
const char *cublas_open(void);

/* Starts on that in the background. */
void cublas_open_ahead(void);

/* For square matrices, in the current context. The workspace stays the caller's. */
struct multiplier *multiplier_create(enum precision precision, size_t side, CUdeviceptr workspace,
                                     size_t workspace_bytes);

/* Takes NULL too. */
void multiplier_destroy(struct multiplier *multiplier);

/*
 * Queues product[j][i] = the sum over k of a[i][k] * b[j][k], the form that every precision has.
 * The first call may give CUBLAS_DECLINED, which is no failure.
 */
int multiplier_run(struct multiplier *multiplier, CUdeviceptr a, CUdeviceptr b, CUdeviceptr product,
                   CUstream stream);
