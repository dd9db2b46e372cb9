/* Divides a node's GPUs and cores among its ranks. Every rank can work it out alone. */
#pragma once

#include "topo/machine.h"

struct share {
    size_t gpu;         /* the one that its cores are next to */
    struct bitset gpus; /* all of its GPUs */
    struct bitset cpus;
};

/*
 * Gives a share for each rank; the caller frees the array. GPUs are indexes into `places`, which
 * must not be empty, and are spread evenly. The cores of `cpus` go to one rank each where there are
 * enough, and to ranks whose GPU is as near as can be.
 */
struct share *shares_divide(const struct machine *machine, const struct bitset *cpus,
                            const struct place *places, size_t gpu_count, size_t ranks);
