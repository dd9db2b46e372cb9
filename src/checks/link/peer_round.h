/* Verified copies within disjoint pairs of a node's GPUs, all pairs in step. */
#pragma once

#include "checks/link/peer_copy.h"
#include "checks/node_run.h"

/* A GPU whose worker has opened its block. */
struct peer_gpu {
    struct gpu_slot *slot;
    struct peer_answer opened; /* its answer to PEER_OPEN */
};

/* One direction between two GPUs. */
struct peer_pair {
    struct peer_gpu *from, *to;
    struct peer_path *path;
    bool stopped;
};
typedef LIST(struct peer_pair) peer_pair_list;

/* Maps each partner, runs a copy of each mode, and unmaps. No GPU may be in two pairs. */
void peer_round_run(struct node_run *run, peer_pair_list pairs, const enum peer_mode *modes,
                    size_t mode_count);
