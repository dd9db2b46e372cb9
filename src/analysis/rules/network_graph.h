/* The paths between the nodes of a record as a graph, and the threshold for the speed of each. */
#pragma once

#include "analysis/engine/blame.h"
#include "analysis/rules/path_thresholds.h"

/* A node as MPI uses it, or (pinned) one of its ports, when NCCL was made to use only that one. */
struct network_end {
    const struct node *node;
    const struct rdma_port *port; /* for MPI, the one that carried its traffic, if any did */
    bool pinned;
};

struct network_graph {
    LIST(struct network_end) ends; /* each node's own end, and then one for each of its ports */
    edge_list edges;               /* their paths are struct node_path, their values GB/s or 0 */
    bool striped; /* on most RDMA paths, MPI spread its traffic over several ports */
};

/* Leaves out paths that were not run, and those whose other end is not in the record. */
struct network_graph network_graph_read(const struct record *record);
void network_graph_release(struct network_graph *graph);

/* The GPU that drove a pinned end, or NULL. */
const struct gpu *network_end_gpu(const struct network_end *end);

struct network_thresholds {
    const struct network_graph *graph;
    struct groups *typical; /* the speeds of like paths */
    double *peaks;          /* for each end, in GB/s; 0 if unknown */
};

struct network_thresholds network_thresholds_create(const struct network_graph *graph);
void network_thresholds_release(struct network_thresholds *thresholds);

struct threshold network_threshold(const struct network_thresholds *thresholds,
                                   const struct edge *edge);

/* Adds every path of the graph to the verdict's figures. */
void network_add_figures(struct verdict *verdict, const struct network_thresholds *thresholds);
