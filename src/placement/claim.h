/* Chooses one rank's binding. Ranks do not communicate: each works out the same division alone. */
#pragma once

#include "placement/launcher.h"
#include "placement/mapping.h"

/*
 * mapping->pool must not be empty, and may be widened to all of the step's GPUs. Empty CPUs in the
 * result mean that the rank keeps its binding. `any_gpu` is as given to mapping_here().
 */
struct binding claim_binding(struct mapping *mapping, const struct launcher *launcher,
                             bool any_gpu);

/* Adds the rest of the GPUs that the rank may use, nearest first. */
void claim_add_peers(const struct mapping *mapping, struct binding *binding);
