/* Verified copies within disjoint pairs of a node's GPUs, all pairs in step. */
#pragma once

#include "checks/link/peer_copy.h"
#include "checks/node_run.h"

/* A GPU whose worker has opened its block. */
struct peer_gpu {
    struct gpu_slot *slot;
    json_t *block;
};

/* One direction between two GPUs. */
struct peer_pair {
    struct peer_gpu *from, *to;
    struct peer_path *path;
    bool stopped;
};
typedef LIST(struct peer_pair) peer_pair_list;

/* The worker's answer to an order of the peer check; NULL if it did not get through the step. */
json_t *peer_collect(const struct peer_gpu *peer);

/* Maps each partner, runs a copy of each mode, and unmaps. No GPU may be in two pairs. */
void peer_round_run(const struct node_run *run, peer_pair_list pairs, const enum peer_mode *modes,
                    size_t mode_count);
