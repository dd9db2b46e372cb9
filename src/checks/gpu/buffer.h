/*
 * Buffers that hold a seeded pattern, which is the same on the device and on the host. Sizes and
 * addresses are multiples of BUFFER_ALIGNMENT.
 */
#pragma once

#include "checks/gpu/stream.h"

enum {
    BUFFER_ALIGNMENT = 16
};

/* A failure gives the bytes asked for, the bytes free and the largest size that has worked. */
int buffer_allocate(CUdeviceptr *buffer, size_t bytes);

/* For a caller that can do with less: gives the error, and keeps no failure. */
CUresult buffer_try_allocate(CUdeviceptr *buffer, size_t bytes);

/* Keeps such an error as a failure after all. Returns -1. */
int buffer_refused(CUresult error, size_t bytes);

/* Takes 0 too. */
void buffer_free(CUdeviceptr buffer);

/* Pinned host memory, from the calling thread's NUMA node; NULL after a failure. */
void *buffer_pin(size_t bytes);

/* Takes NULL too. */
void buffer_unpin(void *buffer);

/* Both only queue the work. */
int buffer_fill(struct gpu_stream *stream, CUdeviceptr buffer, size_t bytes, word seed);
int buffer_poison(struct gpu_stream *stream, CUdeviceptr buffer, size_t bytes);

/* Waits, and adds any wrong words to `result` under the name `what`. */
int buffer_verify(struct gpu_stream *stream, CUdeviceptr buffer, size_t bytes, word seed,
                  const char *what, struct result *result);

void pattern_fill_host(void *buffer, size_t bytes, word seed);
void pattern_verify_host(const void *buffer, size_t bytes, word seed, const char *what,
                         struct result *result);
