/* A node's GPUs in one NCCL communicator, which may span other nodes too. */
#pragma once

#include "checks/link/nccl_rank.h"

struct squad {
    struct node_run *run;
    LIST(struct gpu_slot *) slots;
    int room; /* the most bytes that all of them can take in one operation */
    struct communicator *communicator;
    int first_rank;
    bool joined;
    bool untimed; /* under other load, its times are not recorded */
};

/* Loads NCCL on each working GPU. One that cannot have it gives its reason to the node's check. */
struct squad squad_muster(struct node_run *run);

/*
 * Has each GPU do a step of checks/link/nccl_rank.h, and records what came of it. For NCCL_JOIN,
 * "rank" is that of the first. The answer has "passed", and after NCCL_NAME the "id".
 */
json_t *squad_serve(struct squad *squad, const json_t *order);
