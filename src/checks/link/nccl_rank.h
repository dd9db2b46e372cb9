/* A GPU's worker as one rank of an NCCL communicator, for the nccl and nic checks. */
#pragma once

#include "checks/check.h"
#include "checks/node_run.h"

/* The order's "step". Each answer has a "result", and "waited" if others kept it waiting. */
enum nccl_step {
    NCCL_LOAD,    /* gives "version", "dma_buf" and "room", the most bytes for one operation */
    NCCL_NAME,    /* gives the "id" of a new communicator */
    NCCL_JOIN,    /* takes "id", "rank" and "ranks" */
    NCCL_MEASURE, /* takes "kind", "share", "seed" and the least "room"; gives "seconds" */
    NCCL_LEAVE,
};

/* NCCL_MEASURE runs its operation this often before it starts the clock. */
enum {
    NCCL_WARM_UPS = 2
};

int nccl_rank_run(struct check_context *context, const json_t *order, json_t *answer);

/* On the leader: the worker's answer, with the loss as its result if it hung or died. */
json_t *nccl_rank_await(struct worker_ref *worker);

/* Notes what NCCL_LOAD has found. */
void nccl_rank_record_load(const json_t *answer, struct links *links);
