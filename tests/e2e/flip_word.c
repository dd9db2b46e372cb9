/*
 * A libcuda.so.1 that stands in front of the real one, and changes one bit of the largest
 * allocation between two passes of the memory sweep. OFFSET and MASK say which.
 */
#include <dlfcn.h>
#include <stddef.h>

#ifndef OFFSET
#define OFFSET 0
#define MASK 1ULL
#endif

enum {
    LAUNCHES_BEFORE_FLIP = 3
};

typedef unsigned long long address;

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

int cuCtxSynchronize(void);
int cuMemAlloc_v2(address *buffer, size_t bytes);
int cuLaunchKernel(void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **arguments, void **extra);
int cuMemcpyDtoH_v2(void *to, address from, size_t bytes);
int cuMemcpyHtoD_v2(address to, const void *from, size_t bytes);

static address largest;
static size_t largest_bytes;
static int launches;

int cuMemAlloc_v2(address *buffer, size_t bytes)
{
    int error = REAL(cuMemAlloc_v2)(buffer, bytes);
    if (!error && bytes > largest_bytes) {
        largest = *buffer;
        largest_bytes = bytes;
        launches = 0;
    }
    return error;
}

static void flip(void)
{
    unsigned long long word = 0;
    cuCtxSynchronize();
    cuMemcpyDtoH_v2(&word, largest + OFFSET, sizeof word);
    word ^= MASK;
    cuMemcpyHtoD_v2(largest + OFFSET, &word, sizeof word);
    cuCtxSynchronize();
}

int cuLaunchKernel(void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **arguments, void **extra)
{
    if (launches++ == LAUNCHES_BEFORE_FLIP)
        flip();
    return REAL(cuLaunchKernel)(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                shared_bytes, stream, arguments, extra);
}
