/* From a node's ranks to a rig: who is here, what each sees, and which worker takes which GPU. */
#pragma once

#include "checks/node_run.h"

/*
 * Reads the node's state and has CUDA started, without waiting for that. The rank that expects to
 * lead calls it before MPI_Init, so that the two overlap. `alone` says that no other rank is here.
 */
void node_setup_begin(struct node_run *run, bool alone);

/* The leader's part, after MPI_Init. */
void node_setup_finish(struct node_run *run, const struct rank *self);

/* Every other rank's part. */
void node_setup_report(const struct rank *self);
