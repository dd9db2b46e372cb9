/* Work whose every bit is fixed by C and IEEE 754, so that the host knows each SM's answers. */
#pragma once

#include <math.h>

#include "kernels/portable.h"

enum sm_unit {
    UNIT_INTEGER,
    UNIT_FP32,
    UNIT_FP64,
    UNIT_SHARED_MEMORY,
    UNIT_TENSOR,
    UNIT_COUNT,
};

enum {
    SCALAR_UNITS = UNIT_FP64 + 1,
    SM_STREAMS = 32, /* threads take turns at this many sequences of operands */
    SM_THREADS = 512,
    SM_LIMIT = 1024, /* above the highest SM id */
    TILE_SIDE = 16,
    TILE_SIZE = TILE_SIDE * TILE_SIDE,
    ROUNDS_PER_TILE = 16,
};

/* Of either sign, with a magnitude from 1 to 2. */
PORTABLE float float_from(word noise)
{
    union {
        uint32_t bits;
        float value;
    } number = {((uint32_t)noise & 0x807fffffU) | 0x3f800000U};
    return number.value;
}

PORTABLE double double_from(word noise)
{
    union {
        word bits;
        double value;
    } number = {(noise & 0x800fffffffffffff) | 0x3ff0000000000000};
    return number.value;
}

PORTABLE word float_bits(float value)
{
    union {
        float value;
        uint32_t bits;
    } number = {value};
    return number.bits;
}

PORTABLE word double_bits(double value)
{
    union {
        double value;
        word bits;
    } number = {value};
    return number.bits;
}

/* No product feeds a sum, so no compiler can fuse two roundings into one. */
PORTABLE word scalar_step(enum sm_unit unit, word a, word b, word c)
{
    if (unit == UNIT_FP32) {
        float x = float_from(a), y = float_from(b), z = float_from(c);
        return float_bits(fmaf(x, y, z)) << 32 | float_bits((x + y) * z / y);
    }
    if (unit == UNIT_FP64) {
        double x = double_from(a), y = double_from(b), z = double_from(c);
        return double_bits(fma(x, y, z)) * 3 + double_bits((x + y) * z);
    }
    return a * b + ((a & c) | (b >> (c & 31))) - (uint32_t)a / ((uint32_t)c >> 16 | 1);
}

/* Each result goes into the next operands, so one wrong bit changes the answer. */
PORTABLE word scalar_answer(enum sm_unit unit, word seed, unsigned stream, unsigned rounds)
{
    word state = scramble(seed * SM_STREAMS + stream + 1);
    for (unsigned round = 0; round < rounds; round++) {
        word a = scramble(state + round), b = a * 0x2545f4914f6cdd1d;
        state = a + scalar_step(unit, a, b >> 17 | b << 47, a >> 32 | b << 32);
    }
    return state;
}

PORTABLE unsigned tensor_tiles(unsigned rounds)
{
    return (rounds + ROUNDS_PER_TILE - 1) / ROUNDS_PER_TILE;
}

/*
 * An element of factor 0 or 1 of a tile. The factors take turns to fill fp16's mantissa, while the
 * other stays small enough for every sum to be exact in fp32.
 */
PORTABLE int tensor_element(word seed, unsigned tile, unsigned factor, unsigned index)
{
    word noise = scramble(seed << 40 | (word)tile << 16 | factor << 8 | index);
    int limit = tile % 2 == factor ? 2048 : 32;
    return (int)(noise & (2 * limit - 1)) - limit;
}

/* The answer is the sum of these over all elements of all products. */
PORTABLE word tensor_digest(unsigned index, float element)
{
    return float_bits(element == 0 ? 0 : element) * (2 * index + 1);
}
