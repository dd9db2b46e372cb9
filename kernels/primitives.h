/*
 * All that the kernels need beyond C. The simulator compiles the same kernels for the CPU, with its
 * own header of this name.
 */
#pragma once

#include "kernels/arguments.h"

#define KERNEL extern "C" __global__ void
#define BLOCK_KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define AT(type, address) ((type *)(address))

/* Shares the items out over the grid's threads. */
#define FOR_EACH_ITEM(item, count)                                                \
    for (word item = (word)blockIdx.x * blockDim.x + threadIdx.x; item < (count); \
         item += (word)gridDim.x * blockDim.x)

struct __align__(16) pair
{
    word at[2];
};

struct __align__(16) quad
{
    float at[4];
};

/* Bulk traffic to device memory. */
#define LOAD(pointer) (*(pointer))
#define STORE(pointer, value) (*(pointer) = (value))

/* Both give the value before. */
#define atomic_add(pointer, value) atomicAdd(pointer, (word)(value))
#define atomic_or(pointer, value) atomicOr(pointer, (word)(value))

#define thread_index() threadIdx.x
#define block_threads() blockDim.x
#define block_barrier() __syncthreads()
#define warp_barrier() __syncwarp()

enum {
    WARP_THREADS = 32
};

PORTABLE word warp_sum(word value)
{
    for (int distance = WARP_THREADS / 2; distance; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    return value;
}

PORTABLE unsigned sm_id(void)
{
    unsigned id;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
    return id;
}

/* Each SM has its own counter, which runs on from one kernel to the next. */
#define sm_cycles() ((word)clock64())

PORTABLE void *shared_memory(void)
{
    extern __shared__ __align__(32) char bytes[];
    return bytes;
}

PORTABLE unsigned shared_bytes(void)
{
    unsigned bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    return bytes;
}

/* Where the simulator makes a unit of an SM go wrong. */
#define computed_by(unit, value) (value)

PORTABLE word global_nanoseconds(void)
{
    word now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* No turn takes under a nanosecond, so this ends even if the timer stands still. */
PORTABLE void spend_nanoseconds(word nanoseconds)
{
    word began = global_nanoseconds();
    for (word turn = 0; turn < nanoseconds && global_nanoseconds() - began < nanoseconds; turn++)
        continue;
}

#ifdef __CUDACC_RDC__
PORTABLE int current_device(int *ordinal)
{
    return cudaGetDevice(ordinal);
}
#endif

#if __CUDA_ARCH__ >= 700
#define HAS_TENSOR_CORES

/* Row by row. The factors are fp16. */
struct tile {
    unsigned short factors[2][TILE_SIZE];
    float product[TILE_SIZE];
};

PORTABLE void tile_set(struct tile *tile, unsigned factor, unsigned index, int value)
{
    asm("cvt.rn.f16.s32 %0, %1;" : "=h"(tile->factors[factor][index]) : "r"(value));
}

/* The whole warp calls this. It is PTX because <mma.h> triples the time of the build. */
PORTABLE void tile_multiply(struct tile *tile)
{
    asm volatile(
        "{ .reg .b32 a<8>, b<8>; .reg .f32 c<8>, z; mov.f32 z, 0f00000000;\n"
        "wmma.load.a.sync.aligned.row.m16n16k16.f16 {a0,a1,a2,a3,a4,a5,a6,a7}, [%0], 16;\n"
        "wmma.load.b.sync.aligned.row.m16n16k16.f16 {b0,b1,b2,b3,b4,b5,b6,b7}, [%1], 16;\n"
        "wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32 {c0,c1,c2,c3,c4,c5,c6,c7},\n"
        "  {a0,a1,a2,a3,a4,a5,a6,a7}, {b0,b1,b2,b3,b4,b5,b6,b7}, {z,z,z,z,z,z,z,z};\n"
        "wmma.store.d.sync.aligned.row.m16n16k16.f32 [%2], {c0,c1,c2,c3,c4,c5,c6,c7}, 16; }"
        :
        : "l"(tile->factors[0]), "l"(tile->factors[1]), "l"(tile->product)
        : "memory");
}
#endif
