/* The node as it is, with no CUDA call and no regard to grants. */
#pragma once

#include "model/record.h"
#include "runtime/context.h"

/* Fills the node's system, GPUs and RDMA ports. */
void passive_read(struct run_context *context, struct node *node);

/* For an epilog: marks the processes that outlived the job named in the environment. */
void passive_mark_leftovers(struct node *node);
