/* What each 64-bit word of a buffer should hold, as a function of its index. */
#pragma once

#include "kernels/portable.h"

enum pattern_kind {
    PATTERN_LINEAR, /* base + index * step: with an odd step, no two words are alike */
    PATTERN_RANDOM, /* the same, scrambled */
    PATTERN_MODULO, /* base where the index leaves the remainder `step`; elsewhere its inverse */
};

enum {
    PATTERN_MODULUS = 20
};

struct pattern {
    enum pattern_kind kind;
    word base, step;
    word flip; /* these bits are inverted */
};

PORTABLE word pattern_word(struct pattern pattern, word index)
{
    word value = pattern.base + index * pattern.step;
    if (pattern.kind == PATTERN_RANDOM)
        value = scramble(value);
    else if (pattern.kind == PATTERN_MODULO)
        value = index % PATTERN_MODULUS == pattern.step ? pattern.base : ~pattern.base;
    return value ^ pattern.flip;
}

PORTABLE struct pattern pattern_seeded(word seed)
{
    struct pattern pattern = {PATTERN_LINEAR, scramble(~seed), scramble(seed + 1) | 1, 0};
    return pattern;
}

PORTABLE struct pattern pattern_inverse(struct pattern pattern)
{
    pattern.flip = ~pattern.flip;
    return pattern;
}
