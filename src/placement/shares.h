/* Divides a node's GPUs and cores among its ranks. Every rank can work it out alone. */
#pragma once

#include "host/machine.h"

struct share {
    struct bitset gpus;
    struct bitset cpus;
    size_t gpu;              /* its main one */
    struct bitset main_cpus; /* those of `cpus` that were chosen for that GPU */
};

/*
 * Gives a share for each rank; the caller frees the array. GPUs are indexes into `places`, which
 * must not be empty, and are spread evenly. The cores of `cpus` go to one rank each where there are
 * enough, and to ranks whose main GPU is as near as can be. Cores that are then idle go to a rank
 * with another GPU next to them, or with fewer CPUs than `threads`.
 */
struct share *shares_divide(const struct machine *machine, const struct bitset *cpus,
                            const struct place *places, size_t gpu_count, size_t ranks,
                            int threads);
