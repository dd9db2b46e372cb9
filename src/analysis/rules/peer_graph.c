/* Builds the graph of copies between a node's GPUs, and finds the threshold of each path. */
#include "analysis/rules/peer_graph.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/rules/gpu_metrics.h"
#include "analysis/rules/rules.h"
#include "base/text.h"

static const double TOLERANCE = 0.05;
/* A share of a GPU's best path. A pair wired with fewer NVLinks, or none, stays well under it. */
static const double SAME_WIRING = 0.85;
/*
 * A node counts as uniform if this share of its paths are wired the best way. Bridged and cube-mesh
 * nodes have at most two thirds.
 */
static const double UNIFORM_SHARE = 0.7;

static size_t index_of(const struct node *node, const char *uuid)
{
    size_t i = 0;
    while (i < node->gpus.count && !(uuid && text_equal(node->gpus.at[i].uuid, uuid)))
        i++;
    return i;
}

static double nvlinks_of(const struct gpu *gpu)
{
    return fact_or(gpu->state.nvlinks_active, 0);
}

static struct peer_end describe_end(const struct verdict *verdict, const struct node *node,
                                    const struct gpu *gpu)
{
    bool slow_pcie = cause_alarms(verdict, CAUSE_PCIE_DEGRADED, node, gpu) ||
                     cause_alarms(verdict, CAUSE_HOST_COPY_SLOW, node, gpu);
    return (struct peer_end){
        .bad_data_explained = cause_alarms(verdict, CAUSE_MEMORY_CORRUPT, node, gpu) ||
                              cause_alarms(verdict, CAUSE_WRONG_RESULT, node, gpu),
        .slowness_explained = gpu_speed_exempt(gpu) ||
                              cause_alarms(verdict, CAUSE_NVLINK_DOWN, node, gpu) ||
                              cause_alarms(verdict, CAUSE_THROTTLED, node, gpu) ||
                              cause_alarms(verdict, CAUSE_GPU_IN_USE, node, gpu) ||
                              /* Without a switch, some of its paths may run over PCIe. */
                              (slow_pcie && !gpu->state.on_nvswitch),
    };
}

bool peer_edge_has_speed(const struct peer_graph *graph, const struct edge *edge)
{
    const struct peer_path *path = edge->path;
    return path->result.outcome == OUTCOME_PASSED && !isnan(edge->value) &&
           !graph->ends[edge->from].slowness_explained && !graph->ends[edge->to].slowness_explained;
}

bool peer_edge_is_switched(const struct peer_graph *graph, const struct edge *edge)
{
    const struct gpu *from = &graph->node->gpus.at[edge->from],
                     *to = &graph->node->gpus.at[edge->to];
    return from->state.on_nvswitch && nvlinks_of(from) > 0 && text_equal(from->name, to->name) &&
           nvlinks_of(from) == nvlinks_of(to);
}

/* Without a switch, a GPU's best path is known only if none of its partners was left out. */
static bool met_every_gpu(const struct peer_graph *graph, size_t index)
{
    const struct node *node = graph->node;
    size_t met = 1;
    LIST_EACH(const struct edge, edge, graph->edges) {
        const struct peer_path *path = edge->path;
        met += edge->from == index &&
               (peer_edge_has_speed(graph, edge) || path->result.outcome == OUTCOME_NOT_APPLICABLE);
    }
    return node->launch.whole_node && met >= node->gpus.count && met >= node->system.bus_gpus.count;
}

static bool is_among_best(const struct peer_graph *graph, const struct edge *edge)
{
    const struct peer_end *sender = &graph->ends[edge->from];
    return sender->key && edge->value >= SAME_WIRING * sender->best;
}

static void read_wiring(struct peer_graph *graph)
{
    for (size_t i = 0; i < graph->node->gpus.count; i++) {
        const struct gpu *gpu = &graph->node->gpus.at[i];
        if (nvlinks_of(gpu) > 0 && (gpu->state.on_nvswitch || met_every_gpu(graph, i)))
            graph->ends[i].key = xasprintf("%s\n%d %g", text_or(gpu->name, ""),
                                           gpu->state.on_nvswitch, nvlinks_of(gpu));
    }
    LIST_EACH(const struct edge, edge, graph->edges)
        if (peer_edge_has_speed(graph, edge))
            graph->ends[edge->from].best = fmax(graph->ends[edge->from].best, edge->value);
    double among_best = 0;
    LIST_EACH(const struct edge, edge, graph->edges)
        among_best += is_among_best(graph, edge);
    graph->uniform = among_best >= UNIFORM_SHARE * (double)graph->edges.count;
}

static struct peer_graph read_graph(const struct verdict *verdict, const struct node *node)
{
    size_t count = node->gpus.count;
    struct peer_graph graph = {.node = node, .ends = xcalloc(count, sizeof *graph.ends)};
    for (size_t i = 0; i < count; i++)
        graph.ends[i] = describe_end(verdict, node, &node->gpus.at[i]);
    LIST_EACH(const struct peer_path, path, node->links.peers) {
        struct edge edge = {.from = index_of(node, path->from),
                            .to = index_of(node, path->to),
                            .value = fact_or(path->gb_s, NAN),
                            .alone = path->alone,
                            .path = path};
        if (edge.from < count && edge.to < count && edge.from != edge.to)
            *LIST_ADD(graph.edges) = edge;
    }
    read_wiring(&graph);
    return graph;
}

/* Whether the edge should be as fast as the best paths of like GPUs. */
static bool should_match_best(const struct peer_graph *graph, const struct edge *edge)
{
    const struct peer_end *from = &graph->ends[edge->from], *to = &graph->ends[edge->to];
    if (graph->node->gpus.at[edge->from].state.on_nvswitch)
        return from->key && peer_edge_is_switched(graph, edge);
    return is_among_best(graph, edge) ||
           (graph->uniform && from->key && text_equal(from->key, to->key));
}

/* Any other edge is compared with the same pair on other nodes. The caller frees the key. */
static char *pair_key(const struct node *node, const struct edge *edge)
{
    const struct gpu *from = &node->gpus.at[edge->from], *to = &node->gpus.at[edge->to];
    return xasprintf("%s\n%s\n%llx %llx %g", text_or(from->name, ""), text_or(to->name, ""),
                     (unsigned long long)from->bus_id, (unsigned long long)to->bus_id,
                     nvlinks_of(from));
}

static void add_to_groups(struct groups *speeds, const struct peer_graph *graph,
                          const struct edge *edge)
{
    const struct peer_end *from = &graph->ends[edge->from], *to = &graph->ends[edge->to];
    if (should_match_best(graph, edge) &&
        path_is_typical(edge->value, from->best, to->best, TOLERANCE))
        groups_add(speeds, from->key, edge->value);
    if (peer_edge_is_switched(graph, edge))
        return;
    char *key = pair_key(graph->node, edge);
    groups_add(speeds, key, edge->value);
    free(key);
}

struct peer_graphs peer_graphs_read(const struct verdict *verdict)
{
    struct peer_graphs graphs = {.speeds = groups_create()};
    LIST_EACH(const struct node, node, verdict->record->nodes)
        if (node->links.peers.count)
            *LIST_ADD(graphs.all) = read_graph(verdict, node);
    LIST_EACH(const struct peer_graph, graph, graphs.all)
        LIST_EACH(const struct edge, edge, graph->edges)
            if (peer_edge_has_speed(graph, edge))
                add_to_groups(graphs.speeds, graph, edge);
    return graphs;
}

void peer_graphs_release(struct peer_graphs *graphs)
{
    LIST_EACH(struct peer_graph, graph, graphs->all) {
        for (size_t i = 0; i < graph->node->gpus.count; i++)
            free(graph->ends[i].key);
        free(graph->ends);
        free(graph->edges.at);
    }
    free(graphs->all.at);
    groups_destroy(graphs->speeds);
}

struct threshold peer_threshold(const struct peer_graphs *graphs, const struct peer_graph *graph,
                                const struct edge *edge)
{
    const struct gpu *sender = &graph->node->gpus.at[edge->from];
    struct threshold threshold = {.profile = fact_or(graph->node->contract.limits[METRIC_PEER], 0)};
    if (peer_edge_is_switched(graph, edge))
        threshold.peak = nvlinks_of(sender) * fact_or(sender->state.nvlink_gb_s, 0);
    char *pair = should_match_best(graph, edge) ? NULL : pair_key(graph->node, edge);
    threshold_set_group(&threshold,
                        groups_find(graphs->speeds, pair ? pair : graph->ends[edge->from].key),
                        TOLERANCE);
    free(pair);
    return threshold;
}
