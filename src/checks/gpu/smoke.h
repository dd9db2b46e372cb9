/* Asks a kernel which device it runs on. */
#pragma once

#include "checks/gpu/stream.h"

struct identity {
    struct device_module *module;
    struct device_kernel *kernel; /* NULL where device code cannot call the runtime */
};

/* Both in the current context. */
int identity_load(struct identity *identity);
void identity_unload(struct identity *identity);

/* Adds a mismatch if the kernel, or the calling thread's context, is not on the chosen device. */
int identity_verify(const struct identity *identity, struct gpu_stream *stream, int chosen,
                    struct result *result);
