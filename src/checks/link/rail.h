/* One RDMA port, driven through NCCL by a worker on its nearest GPU. */
#pragma once

#include "checks/link/pair_schedule.h"
#include "checks/node_run.h"

struct rail {
    struct node_run *run;
    struct rdma_port *port;
    struct gpu *gpu;
    struct worker_ref *worker;
    int room; /* bytes for one transfer; 0 if the port cannot be driven */
};

/* Starts a worker whose NCCL knows only this port. If that fails, the port's result says why. */
struct rail rail_open(struct node_run *run, struct rdma_port *port, struct gpu *gpu);

/* Transfers both ways with the partner's port of the same name. Gives the tournament's answer. */
json_t *rail_play(struct rail *rail, const struct match *match);

/* Ends the worker, and sets the port's result. */
void rail_close(struct rail *rail);
