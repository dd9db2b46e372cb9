/* How a verifying kernel reports. */
#pragma once

#include <primitives.h>

PORTABLE void tally_compare(device_address address, word offset, word expected, word got)
{
    if (got == expected)
        return;
    struct error_tally *tally = AT(struct error_tally, address);
    word earlier = atomic_add(&tally->count, 1);
    if ((expected ^ got) & ~tally->bits)
        atomic_or(&tally->bits, expected ^ got);
    if (earlier < TALLY_SAMPLES) {
        struct tally_sample sample = {offset, expected, got};
        tally->samples[earlier] = sample;
    }
}

/* The thread that has the last item vouches for the launch. */
PORTABLE void tally_sign(device_address address, word item, word count)
{
    if (item == count - 1)
        atomic_add(&AT(struct error_tally, address)->launches, 1);
}
