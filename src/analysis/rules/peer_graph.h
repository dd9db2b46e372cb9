/* The paths between a node's GPUs as a graph, and the threshold for the speed of each. */
#pragma once

#include "analysis/engine/blame.h"
#include "analysis/rules/path_thresholds.h"

struct peer_end {
    char *key; /* equal for GPUs whose best paths should be equally fast; NULL if unknown */
    double best;
    bool bad_data_explained, slowness_explained; /* by another finding */
};

struct peer_graph {
    const struct node *node;
    struct peer_end *ends; /* one for each GPU */
    edge_list edges;       /* their paths are struct peer_path, their values GB/s or NAN */
    bool uniform;          /* all pairs are wired alike */
};

struct peer_graphs {
    LIST(struct peer_graph) all;
    struct groups *speeds;
};

struct peer_graphs peer_graphs_read(const struct verdict *verdict);
void peer_graphs_release(struct peer_graphs *graphs);

/* Whether the edge has a speed, and no other finding explains slowness at either end. */
bool peer_edge_has_speed(const struct peer_graph *graph, const struct edge *edge);
bool peer_edge_is_switched(const struct peer_graph *graph, const struct edge *edge);
struct threshold peer_threshold(const struct peer_graphs *graphs, const struct peer_graph *graph,
                                const struct edge *edge);
