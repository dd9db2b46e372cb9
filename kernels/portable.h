/* The headers in this folder are C that both the host and the device compile. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define PORTABLE static __device__ __forceinline__
#else
#define PORTABLE static inline __attribute__((always_inline))
#endif

/* The type of CUDA's 64-bit atomics, and of CUdeviceptr. */
typedef unsigned long long word;
typedef word device_address;

/* A bijection in which every input bit reaches every output bit. */
PORTABLE word scramble(word value)
{
    value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9;
    return value ^ (value >> 32);
}
