#pragma once

#include "kernels/tally.cuh"

/* Reporting stays in one rolled loop: its registers would leave an SM room for fewer threads. */
PORTABLE void compare_pair(const struct sweep_arguments *in, word index, struct pair got)
{
    if (got.at[0] == pattern_word(in->expected, index) &&
        got.at[1] == pattern_word(in->expected, index + 1))
        return;
#pragma unroll 1
    for (int i = 0; i < 2; i++)
        tally_compare(in->tally, (index + i) * sizeof(word), pattern_word(in->expected, index + i),
                      i ? got.at[1] : got.at[0]);
}

/* Verifies one pattern, writes the next, or both in one pass over the memory. */
PORTABLE void sweep_pairs(struct sweep_arguments in)
{
    FOR_EACH_ITEM(item, in.pairs)
    {
        word place = in.descending ? in.pairs - 1 - item : item;
        struct pair *pair = AT(struct pair, in.words) + place;
        word index = in.first_index + 2 * place;
        if (in.tally) {
            compare_pair(&in, index, LOAD(pair));
            tally_sign(in.tally, item, in.pairs);
        }
        if (in.write) {
            struct pair next = {{pattern_word(in.next, index), pattern_word(in.next, index + 1)}};
            STORE(pair, next);
        }
    }
}

KERNEL sweep_any(struct sweep_arguments in)
{
    sweep_pairs(in);
}

/* The usual case, without the other kinds' arithmetic. */
KERNEL sweep_linear(struct sweep_arguments in)
{
    in.expected.kind = in.next.kind = PATTERN_LINEAR;
    sweep_pairs(in);
}

/* Lets time pass on the stream, with memory left alone. */
KERNEL idle(struct idle_arguments in)
{
    spend_nanoseconds(in.nanoseconds);
}
