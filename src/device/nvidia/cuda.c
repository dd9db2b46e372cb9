#include "device/nvidia/cuda.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct cuda_api cuda;
static const char *library;

#define CUDA_SYMBOL(name) LIBRARY_SYMBOL(cuda, name)
static const struct library_symbol symbols[] = {{"cuEventElapsedTime", &cuda.elapsed_ms},
                                                CUDA_FUNCTIONS(CUDA_SYMBOL)};

int cuda_check(const char *call, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return 0;
    /* The stub cannot name its own error. */
    const char *name = result == CUDA_ERROR_STUB_LIBRARY ? "CUDA_ERROR_STUB_LIBRARY" : NULL;
    if (!name && cuda.cuGetErrorName)
        cuda.cuGetErrorName(result, &name);
    return call_failed(call, name ? name : "unnamed CUDA error", (int)result);
}

static int require_symbols(void)
{
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (!*(void **)symbols[i].slot) {
            call_failed("dlsym", "CUDA_ERROR_NOT_FOUND", CUDA_ERROR_NOT_FOUND);
            return call_explain("%s has no %s", library, symbols[i].name);
        }
    return 0;
}

int cuda_start(void)
{
    struct error error;
    call_begin("dlopen");
    if (!library && !(library = library_open("libcuda.so.1", symbols, COUNT_OF(symbols), &error))) {
        call_failed("dlopen", "no libcuda", 0);
        return call_explain("%s", error.text);
    }
    /* cuInit's own error says more than a missing symbol does. */
    if (cuda.cuInit && CU(cuInit, 0) < 0)
        return -1;
    return require_symbols();
}

const char *cuda_library(void)
{
    return library;
}

char *cuda_device_uuid(CUdevice device)
{
    CUuuid uuid;
    if (CU(cuDeviceGetUuid_v2, &uuid, device) < 0)
        return NULL;
    char *text = xstrdup("GPU");
    for (size_t i = 0; i < sizeof uuid.bytes; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text_append(&text, starts_group ? "-" : "", "%02x", (unsigned char)uuid.bytes[i]);
    }
    return text;
}

int cuda_find_device(const char *uuid, CUdevice *device)
{
    int count;
    if (CU(cuDeviceGetCount, &count) < 0)
        return -1;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        char *seen = CU(cuDeviceGet, device, ordinal) < 0 ? NULL : cuda_device_uuid(*device);
        if (!seen)
            return -1;
        bool same = strcasecmp(strchr(seen, '-'), strchrnul(uuid, '-')) == 0;
        free(seen);
        if (same)
            return 0;
    }
    cuda_check("cuDeviceGet", CUDA_ERROR_INVALID_DEVICE);
    return call_explain("CUDA shows %d devices, and %s is not among them", count, uuid);
}
