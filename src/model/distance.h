#pragma once

#include "base/bitset.h"
#include "model/launch.h"

/* The CPUs around a device. Both sets are empty where the node does not say. */
struct place {
    struct bitset near;
    struct bitset socket;
};

enum distance distance_between(const struct bitset *cpus, const struct place *place);

/* For a matching. One step outwards outweighs a few steps further in. */
int distance_cost(enum distance distance);

/* None of the CPUs is next to the device. */
bool distance_is_far(enum distance distance);

/* A GPU's place, from a record. */
struct place place_recorded(const struct launch *launch, const struct locality *locality);
