/* What the rest of a run needs from the tests of paths between GPUs and between nodes. */
#pragma once

#include "checks/node_run.h"

/* On the leader, around all checks: the RDMA ports, their counters, and the MPI library. */
void links_begin(struct node_run *run);
void links_end(struct node_run *run);

/*
 * A short round of verified peer and network traffic between two slices of --burn, when no order
 * is open. Nodes reach it at different moments and a different number of times; `last` is set on
 * each node's final call.
 */
void links_burn_round(struct node_run *run, bool last);

/* Task "links": whatever a link test runs outside a GPU's own worker. */
json_t *links_task(const json_t *order);
