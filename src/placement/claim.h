/* What one rank takes of the mapping, with no word from the other ranks. */
#pragma once

#include "placement/launcher.h"
#include "placement/mapping.h"

/*
 * The pool must not be empty, and may be widened. Empty CPUs mean that the rank keeps its own.
 * `any_gpu` is as given to mapping_here().
 */
struct binding claim_binding(struct mapping *mapping, const struct launcher *launcher,
                             bool any_gpu);

/* Adds the rest of the GPUs that the rank may use, nearest first. */
void claim_add_peers(const struct mapping *mapping, struct binding *binding);
