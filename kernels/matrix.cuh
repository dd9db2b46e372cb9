#pragma once

#include "kernels/tally.cuh"

PORTABLE double matrix_element(const struct matrix_fill_arguments *in, word index)
{
    if (!in->period)
        return (double)(long long)scramble(in->seed << 40 | index) * 0x1p-63;
    return known_element(in->period, index >> in->side_bits, index & ((1 << in->side_bits) - 1));
}

KERNEL matrix_fill(struct matrix_fill_arguments in)
{
    unsigned per_word = 64 / in.format.bits;
    FOR_EACH_ITEM(item, in.count)
    {
        word packed = 0;
        for (unsigned i = 0; i < per_word; i++)
            packed |= number_encode(in.format, matrix_element(&in, item * per_word + i))
                      << i * in.format.bits;
        STORE(AT(word, in.words) + item, packed);
    }
}

/* The product lies column by column. A zero may have either sign. */
PORTABLE word known_product_word(const struct matrix_verify_arguments *in, word place, word got)
{
    unsigned bits = in->format.bits, per_word = 64 / bits;
    word packed = 0;
    for (unsigned i = 0; i < per_word; i++) {
        word index = place * per_word + i, sign = (word)1 << ((i + 1) * bits - 1);
        unsigned row = index & ((1 << in->side_bits) - 1), column = index >> in->side_bits;
        int value = in->known[row % KNOWN_PERIOD_A][column % KNOWN_PERIOD_B];
        packed |= value ? number_encode(in->format, value) << i * bits : got & sign;
    }
    return packed;
}

KERNEL matrix_verify(struct matrix_verify_arguments in)
{
    FOR_EACH_ITEM(item, in.count / 2)
    {
        struct pair got = LOAD(AT(struct pair, in.words) + item), right;
        if (in.reference)
            right = LOAD(AT(struct pair, in.reference) + item);
        else
            for (int i = 0; i < 2; i++)
                right.at[i] = known_product_word(&in, 2 * item + i, got.at[i]);
        for (int i = 0; i < 2; i++) {
            tally_compare(in.tally, (2 * item + i) * sizeof(word), right.at[i], got.at[i]);
            right.at[i] = ~right.at[i];
        }
        STORE(AT(struct pair, in.words) + item, right);
        tally_sign(in.tally, item, in.count / 2);
    }
}
