/* The paths between a node's GPUs as arcs, and what the speed of each is held against. */
#pragma once

#include "analysis/rules/blame.h"
#include "analysis/rules/path_thresholds.h"

struct peer_end {
    char *key; /* of the GPUs whose best paths are like its own, or NULL */
    double best;
    bool unfit_for_data, unfit_for_speed; /* another finding accounts for its bad copies */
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

/* Whether the arc has a figure that says something about its path. */
bool peer_edge_has_speed(const struct peer_graph *graph, const struct edge *edge);
bool peer_edge_is_switched(const struct peer_graph *graph, const struct edge *edge);
struct threshold peer_threshold(const struct peer_graphs *graphs, const struct peer_graph *graph,
                                const struct edge *edge);
