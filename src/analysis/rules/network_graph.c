/* Builds the graph of paths between nodes, and finds the threshold of each path. */
#include "analysis/rules/network_graph.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/rules/pcie_links.h"
#include "base/string_map.h"
#include "base/text.h"

/* Without RDMA the CPUs carry the traffic, and its speed varies with whatever else they do. */
static const double RDMA_TOLERANCE = 0.05, CPU_TOLERANCE = 0.35;

/* With fewer nodes, the paths of one slightly slow node can be the majority of all paths. */
static const size_t FEW_NODES = 8;

/* In the directory, for a host name that several nodes have. */
static const size_t AMBIGUOUS = SIZE_MAX;

static void add_ends(struct network_graph *graph, const struct node *node)
{
    const struct rdma_port *carrier = NULL;
    LIST_EACH(const struct node_path, path, node->links.paths)
        if (!carrier && !path->nic)
            carrier = links_find_port(&node->links, path->carrier);
    *LIST_ADD(graph->ends) = (struct network_end){node, carrier, false};
    LIST_EACH(const struct rdma_port, port, node->links.ports)
        *LIST_ADD(graph->ends) = (struct network_end){node, port, true};
}

/* Lists the node's own end under its host name, and under that name with its index in the job. */
static void add_to_directory(struct string_map *directory, const struct node *node, size_t end)
{
    const char *host = text_or(node->host, "");
    char *place = xasprintf("%s\n%d", host, node->links.index);
    string_map_set(directory, place, end);
    string_map_set(directory, host, string_map_get(directory, host, NULL) ? AMBIGUOUS : end);
    free(place);
}

static const struct network_end *find_peer(const struct network_graph *graph,
                                           const struct string_map *directory,
                                           const struct node_path *path)
{
    size_t end;
    bool found = string_map_get(directory, text_or(path->peer, ""), &end);
    if (found && end == AMBIGUOUS) {
        char *place = xasprintf("%s\n%d", text_or(path->peer, ""), path->peer_index);
        found = string_map_get(directory, place, &end);
        free(place);
    }
    return found ? &graph->ends.at[end] : NULL;
}

static const struct network_end *end_for(const struct network_end *own,
                                         const struct node_path *path)
{
    if (!own || !path->nic)
        return own;
    const struct links *links = &own->node->links;
    const struct rdma_port *port = links_find_port(links, path->nic);
    return port ? own + 1 + (port - links->ports.at) : NULL;
}

static void add_edges(struct network_graph *graph, const struct string_map *directory,
                      const struct network_end *own)
{
    LIST_EACH(const struct node_path, path, own->node->links.paths) {
        const struct network_end *from = end_for(own, path);
        const struct network_end *to = end_for(find_peer(graph, directory, path), path);
        /* A path that was cut short by a lost partner still counts if it has a figure. */
        bool ran = path->result.outcome == OUTCOME_FAILED || fact_known(path->gb_s);
        if (ran && from && to && from != to)
            *LIST_ADD(graph->edges) = (struct edge){.from = from - graph->ends.at,
                                                    .to = to - graph->ends.at,
                                                    .value = fact_or(path->gb_s, 0),
                                                    .alone = path->alone,
                                                    .path = path};
    }
}

static bool is_striped(edge_list edges)
{
    long balance = 0;
    LIST_EACH(const struct edge, edge, edges) {
        const struct node_path *path = edge->path;
        if (!path->nic && path->transport == TRANSPORT_RDMA)
            balance += path->carrier ? -1 : 1;
    }
    return balance > 0;
}

struct network_graph network_graph_read(const struct record *record)
{
    struct network_graph graph = {0};
    struct string_map directory = {0};
    LIST_EACH(const struct node, node, record->nodes) {
        add_to_directory(&directory, node, graph.ends.count);
        add_ends(&graph, node);
    }
    LIST_EACH(const struct network_end, end, graph.ends)
        if (!end->pinned)
            add_edges(&graph, &directory, end);
    string_map_release(&directory);
    graph.striped = is_striped(graph.edges);
    return graph;
}

void network_graph_release(struct network_graph *graph)
{
    free(graph->ends.at);
    free(graph->edges.at);
}

const struct gpu *network_end_gpu(const struct network_end *end)
{
    const char *uuid = end->pinned && end->port ? end->port->gpu : NULL;
    return uuid ? node_find_gpu(end->node, uuid) : NULL;
}

struct key {
    char text[128];
};

static double tolerance_of(const struct edge *edge)
{
    const struct node_path *path = edge->path;
    return path->transport == TRANSPORT_RDMA ? RDMA_TOLERANCE : CPU_TOLERANCE;
}

static double narrower(double gb_s, const struct pcie_link *link)
{
    double carries = pcie_gb_s(link->generation, link->width);
    return carries > 0 ? fmin(gb_s, carries) : gb_s;
}

static double port_peak(const struct rdma_port *port)
{
    return narrower(fact_or(port->rate_gbit_s, 0) / 8, &port->pcie);
}

static double end_peak(const struct network_end *end)
{
    double peak = end->port ? port_peak(end->port) : 0;
    LIST_EACH(const struct rdma_port, port, end->node->links.ports)
        if (!end->port && port->active)
            peak = fmax(peak, port_peak(port));
    const struct gpu *gpu = network_end_gpu(end);
    return gpu && !gpu->state.coherent_host_link ? narrower(peak, &gpu->state.pcie) : peak;
}

/*
 * Whether one connection can reach the port's rate. It uses only one member of a bond, and the rate
 * that EFA reports is not the instance's.
 */
static bool has_true_rate(const struct rdma_port *port)
{
    return !strstr(text_or(port->name, ""), "bond") &&
           (text_equal(port->link_layer, "InfiniBand") || text_equal(port->link_layer, "Ethernet"));
}

static bool host_can_fill_port(const struct network_end *end)
{
    LIST_EACH(const struct rdma_port, port, end->node->links.ports)
        if ((end->port ? port == end->port : port->active) && !has_true_rate(port))
            return false;
    return true;
}

/* A GPU reaches a port's rate only if a PCIe switch joins them, so that the CPU is not crossed. */
static bool can_fill_port(const struct network_end *end)
{
    const struct gpu *gpu = network_end_gpu(end);
    if (!host_can_fill_port(end))
        return false;
    if (!gpu)
        return !end->pinned;
    LIST_EACH(const struct pcie_hop, above_gpu, gpu->state.pcie.hops)
        LIST_EACH(const struct pcie_hop, above_nic, end->port->pcie.hops)
            if (above_gpu->bus_id == above_nic->bus_id)
                return true;
    return false;
}

static double edge_peak(const struct network_thresholds *thresholds, const struct edge *edge)
{
    return fmin(thresholds->peaks[edge->from], thresholds->peaks[edge->to]);
}

/* Equal for like paths. It has the port's name, as ports differ in how far they are from a GPU. */
static struct key key_of(const struct network_thresholds *thresholds, const struct edge *edge)
{
    const struct node_path *path = edge->path;
    struct key key;
    snprintf(key.text, sizeof key.text, "%d %ld %s", path->transport == TRANSPORT_RDMA,
             lround(8 * edge_peak(thresholds, edge)), text_or(path->nic, ""));
    return key;
}

struct network_thresholds network_thresholds_create(const struct network_graph *graph)
{
    size_t count = graph->ends.count, nodes = 0;
    struct network_thresholds thresholds = {graph, groups_create(),
                                            xcalloc(count, sizeof *thresholds.peaks)};
    for (size_t i = 0; i < count; i++) {
        thresholds.peaks[i] = end_peak(&graph->ends.at[i]);
        nodes += !graph->ends.at[i].pinned && graph->ends.at[i].node->links.paths.count;
    }
    /* The two directions of a single pair are no comparison. */
    if (nodes <= 2)
        return thresholds;
    double *bests = xcalloc(count, sizeof *bests);
    LIST_EACH(const struct edge, edge, graph->edges)
        bests[edge->from] = fmax(bests[edge->from], edge->value);
    LIST_EACH(const struct edge, edge, graph->edges) {
        double tolerance = tolerance_of(edge);
        if (nodes < FEW_NODES && tolerance == RDMA_TOLERANCE)
            tolerance /= 2;
        if (path_is_typical(edge->value, bests[edge->from], bests[edge->to], tolerance))
            groups_add(thresholds.typical, key_of(&thresholds, edge).text, edge->value);
    }
    free(bests);
    return thresholds;
}

void network_thresholds_release(struct network_thresholds *thresholds)
{
    groups_destroy(thresholds->typical);
    free(thresholds->peaks);
}

struct threshold network_threshold(const struct network_thresholds *thresholds,
                                   const struct edge *edge)
{
    const struct node_path *path = edge->path;
    const struct network_end *ends = thresholds->graph->ends.at;
    bool rdma = path->transport == TRANSPORT_RDMA;
    struct threshold threshold = {0};
    /* On part of a node, the GPU that drove a port may be far from it. */
    if (path->nic &&
        !(ends[edge->from].node->launch.whole_node && ends[edge->to].node->launch.whole_node))
        return threshold;
    if (rdma && can_fill_port(&ends[edge->from]) && can_fill_port(&ends[edge->to]))
        threshold.peak = edge_peak(thresholds, edge);
    if (!path->nic)
        threshold.profile = fmin(fact_or(ends[edge->from].node->contract.limits[METRIC_NETWORK], 0),
                                 fact_or(ends[edge->to].node->contract.limits[METRIC_NETWORK], 0));
    threshold_set_group(&threshold, groups_find(thresholds->typical, key_of(thresholds, edge).text),
                        tolerance_of(edge));
    return threshold;
}

void network_add_figures(struct verdict *verdict, const struct network_thresholds *thresholds)
{
    static const char *const transports[] = {
        [TRANSPORT_UNKNOWN] = "MPI", [TRANSPORT_RDMA] = "RDMA", [TRANSPORT_TCP] = "TCP"};
    LIST_EACH(const struct edge, edge, thresholds->graph->edges) {
        const struct node_path *path = edge->path;
        struct data_point point = {
            .label = path->nic ? "GPU through NIC" : "Node to node",
            .group = text_or(NAME_AT(transports, path->transport), ""),
            .unit = "GB/s",
            .metric = -1,
            .value = edge->value,
            .threshold = network_threshold(thresholds, edge),
            .node = thresholds->graph->ends.at[edge->from].node,
        };
        if (fact_known(path->gb_s))
            figures_add_point(verdict, &point);
        if (fact_known(path->latency_us))
            figures_add_point(verdict,
                              &(struct data_point){"Node latency", point.group, "us", -1, true,
                                                   path->latency_us.value, .node = point.node});
    }
}
