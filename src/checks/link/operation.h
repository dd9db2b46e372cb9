/* One rank's side of an NCCL operation on 32-bit words: what goes in, and what must come out. */
#pragma once

#include <stdint.h>

#include "model/links.h"

/* Beyond enum collective_kind: from one of two ranks to the other. */
enum {
    OPERATION_SEND_FIRST = COLLECTIVE_KIND_COUNT,
    OPERATION_SEND_SECOND,
};

struct operation {
    int kind;
    int rank, ranks;
    size_t share; /* words; the larger buffer has a share for each rank */
    uint32_t seed;
};

size_t operation_input_words(const struct operation *operation);
size_t operation_output_words(const struct operation *operation);

void operation_fill(const struct operation *operation, uint32_t *input);
void operation_verify(const struct operation *operation, const uint32_t *output,
                      struct result *result);

/* As nccl-tests defines it: comparable with the rate of one GPU's links, whatever the ranks. */
double collective_bus_gb_s(enum collective_kind kind, int ranks, double bytes, double seconds);
