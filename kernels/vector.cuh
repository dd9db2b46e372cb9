#pragma once

#include "kernels/tally.cuh"

/* Integers under 2^23, so that the integer unit knows what the floating-point sum must be. */
PORTABLE int vector_operand(word seed, word index, int which)
{
    return (int)((seed + index) * 0x9e3779b97f4a7c15 >> (which ? 41 : 18) & 0x7fffff);
}

KERNEL vector_fill(struct vector_arguments in)
{
    FOR_EACH_ITEM(item, in.quads)
    {
        struct quad a, b;
        for (int i = 0; i < 4; i++) {
            a.at[i] = (float)vector_operand(in.seed, 4 * item + i, 0);
            b.at[i] = (float)vector_operand(in.seed, 4 * item + i, 1);
        }
        STORE(AT(struct quad, in.a) + item, a);
        STORE(AT(struct quad, in.b) + item, b);
    }
}

KERNEL vector_add(struct vector_arguments in)
{
    FOR_EACH_ITEM(item, in.quads)
    {
        struct quad a = LOAD(AT(struct quad, in.a) + item), b = LOAD(AT(struct quad, in.b) + item);
        for (int i = 0; i < 4; i++)
            a.at[i] += b.at[i];
        STORE(AT(struct quad, in.sum) + item, a);
    }
}

KERNEL vector_verify(struct vector_arguments in)
{
    FOR_EACH_ITEM(item, in.quads)
    {
        struct quad got = LOAD(AT(struct quad, in.sum) + item);
        for (int i = 0; i < 4; i++) {
            word index = 4 * item + i;
            int sum = vector_operand(in.seed, index, 0) + vector_operand(in.seed, index, 1);
            tally_compare(in.tally, index * sizeof(float), float_bits((float)sum),
                          float_bits(got.at[i]));
        }
        tally_sign(in.tally, item, in.quads);
    }
}

KERNEL point_write(struct point_arguments in)
{
    struct point *point = AT(struct point, in.point);
    point->x = POINT_WRITTEN;
    point->y = POINT_WRITTEN;
}
