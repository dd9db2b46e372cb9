/* The paths between the nodes of a record, as arcs between ends. */
#pragma once

#include "analysis/rules/blame.h"
#include "analysis/rules/verdict.h"

/* A node as MPI uses it, or one of its ports as NCCL was pinned to it. */
struct web_end {
    const struct node *node;
    const struct rdma_port *port; /* for MPI, the one that carried its traffic, if any did */
    bool pinned;
};

struct web {
    LIST(struct web_end) ends; /* each node's own end, and then one for each of its ports */
    arc_list arcs;             /* their paths are struct node_path, their values GB/s or 0 */
    bool striped;              /* most of MPI's traffic over RDMA had no single port */
};

/* Leaves out paths that were not run, and those whose other end is not in the record. */
struct web web_read(const struct record *record);
void web_release(struct web *web);

/* The GPU that drove a pinned end, or NULL. */
const struct gpu *web_end_gpu(const struct web_end *end);
