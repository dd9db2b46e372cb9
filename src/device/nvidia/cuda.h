/* The CUDA driver API, opened at run time. */
#pragma once

#include <cuda.h>

#include "device/library.h"
#include "runtime/call.h"

/* clang-format off */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName)                                              \
    X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetUuid_v2)                    \
    X(cuDeviceGetPCIBusId) X(cuDeviceGetAttribute) X(cuDeviceTotalMem)                             \
    X(cuDevicePrimaryCtxRetain) X(cuCtxSetCurrent) X(cuCtxGetDevice) X(cuCtxSynchronize)           \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction)                                   \
    X(cuFuncSetAttribute) X(cuLaunchKernel)                                                        \
    X(cuMemGetInfo) X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost)                  \
    X(cuMemcpyHtoD) X(cuMemcpyDtoH) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync)                      \
    X(cuMemcpyDtoDAsync) X(cuMemsetD8Async)                                                        \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamQuery)                   \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventSynchronize)                      \
    X(cuIpcGetMemHandle) X(cuIpcOpenMemHandle) X(cuIpcCloseMemHandle)
/* clang-format on */

struct cuda_api {
    CUDA_FUNCTIONS(LIBRARY_MEMBER)
    /* CUDA 12.8 renames it to a symbol that older 12.x drivers lack; the first name still works. */
    CUresult (*elapsed_ms)(float *milliseconds, CUevent start, CUevent end);
};

/* For a call whose failure is expected and handled: cuda.cuMemAlloc(...), after call_begin(). */
extern struct cuda_api cuda;

/* Makes a call under the deadline. On failure keeps it for call_take_failure() and gives -1. */
#define CU(function, ...) (call_begin(#function), cuda_check(#function, cuda.function(__VA_ARGS__)))

int cuda_check(const char *call, CUresult result);

/* Opens libcuda and calls cuInit. */
int cuda_start(void);

/* The path of the library, or NULL if it was not opened. */
const char *cuda_library(void);

/* "GPU-..." or "MIG-..." without its prefix is what identifies a device. The caller frees it. */
char *cuda_device_uuid(CUdevice device);

/* The visible device with this UUID. */
int cuda_find_device(const char *uuid, CUdevice *device);
