/* Verified copies within disjoint pairs of a node's GPUs, all pairs in step. */
#pragma once

#include "checks/link/peer_copy.h"
#include "checks/node_run.h"

/* A GPU whose worker has opened its block. */
struct seat {
    struct gpu_slot *slot;
    json_t *block;
};

/* One direction between two GPUs. */
struct course {
    struct seat *from, *to;
    struct peer_path *path;
    bool stopped;
};
typedef LIST(struct course) course_list;

/* The worker's answer to an order of the peer check; NULL if it did not get through the step. */
json_t *seat_collect(const struct seat *seat);

/* Maps each partner, runs a copy of each mode, and unmaps. No GPU may be in two courses. */
void peer_round_run(const struct node_run *run, course_list courses, const enum peer_mode *modes,
                    size_t mode_count);
