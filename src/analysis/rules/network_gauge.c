#include "analysis/rules/network_gauge.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/rules/pcie.h"
#include "base/text.h"

/* Without RDMA the CPUs carry the traffic, and its speed varies with whatever else they do. */
static const double RDMA_TOLERANCE = 0.05, CPU_TOLERANCE = 0.35;

/* Among fewer, the paths of one node that is only a little slow can be most of all paths. */
static const size_t FEW_NODES = 8;

struct key {
    char text[128];
};

static double tolerance_of(const struct arc *arc)
{
    const struct node_path *path = arc->path;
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

static double end_peak(const struct web_end *end)
{
    double peak = end->port ? port_peak(end->port) : 0;
    LIST_EACH(const struct rdma_port, port, end->node->links.ports)
        if (!end->port && port->active)
            peak = fmax(peak, port_peak(port));
    const struct gpu *gpu = web_end_gpu(end);
    return gpu && !gpu->state.coherent_host_link ? narrower(peak, &gpu->state.pcie) : peak;
}

/* One connection uses one member of a bond, and EFA's rate is not that of the instance. */
static bool has_true_rate(const struct rdma_port *port)
{
    return !strstr(text_or(port->name, ""), "bond") &&
           (text_equal(port->link_layer, "InfiniBand") || text_equal(port->link_layer, "Ethernet"));
}

static bool host_can_fill_port(const struct web_end *end)
{
    LIST_EACH(const struct rdma_port, port, end->node->links.ports)
        if ((end->port ? port == end->port : port->active) && !has_true_rate(port))
            return false;
    return true;
}

/* A GPU's traffic reaches a port's rate only if it need not cross the CPU, as to a storage NIC. */
static bool can_fill_port(const struct web_end *end)
{
    const struct gpu *gpu = web_end_gpu(end);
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

static double arc_peak(const struct network_gauges *gauges, const struct arc *arc)
{
    return fmin(gauges->peaks[arc->from], gauges->peaks[arc->to]);
}

/* Ports of different names may differ in how far they are from their GPUs. */
static struct key key_of(const struct network_gauges *gauges, const struct arc *arc)
{
    const struct node_path *path = arc->path;
    struct key key;
    snprintf(key.text, sizeof key.text, "%d %ld %s", path->transport == TRANSPORT_RDMA,
             lround(8 * arc_peak(gauges, arc)), text_or(path->nic, ""));
    return key;
}

struct network_gauges network_gauges_create(const struct web *web)
{
    size_t count = web->ends.count, nodes = 0;
    struct network_gauges gauges = {web, groups_create(), xcalloc(count, sizeof *gauges.peaks)};
    for (size_t i = 0; i < count; i++) {
        gauges.peaks[i] = end_peak(&web->ends.at[i]);
        nodes += !web->ends.at[i].pinned && web->ends.at[i].node->links.paths.count;
    }
    /* The two directions of a single pair are no comparison. */
    if (nodes <= 2)
        return gauges;
    double *bests = xcalloc(count, sizeof *bests);
    LIST_EACH(const struct arc, arc, web->arcs)
        bests[arc->from] = fmax(bests[arc->from], arc->value);
    LIST_EACH(const struct arc, arc, web->arcs) {
        double tolerance = tolerance_of(arc);
        if (nodes < FEW_NODES && tolerance == RDMA_TOLERANCE)
            tolerance /= 2;
        if (path_is_typical(arc->value, bests[arc->from], bests[arc->to], tolerance))
            groups_add(gauges.typical, key_of(&gauges, arc).text, arc->value);
    }
    free(bests);
    return gauges;
}

void network_gauges_release(struct network_gauges *gauges)
{
    groups_destroy(gauges->typical);
    free(gauges->peaks);
}

struct gauge network_gauge(const struct network_gauges *gauges, const struct arc *arc)
{
    const struct node_path *path = arc->path;
    const struct web_end *ends = gauges->web->ends.at;
    bool rdma = path->transport == TRANSPORT_RDMA;
    struct gauge gauge = {0};
    /* On part of a node, the GPU that drove a port may be far from it. */
    if (path->nic &&
        !(ends[arc->from].node->launch.whole_node && ends[arc->to].node->launch.whole_node))
        return gauge;
    if (rdma && can_fill_port(&ends[arc->from]) && can_fill_port(&ends[arc->to]))
        gauge.peak = arc_peak(gauges, arc);
    if (!path->nic)
        gauge.profile = fmin(fact_or(ends[arc->from].node->contract.network_gb_s, 0),
                             fact_or(ends[arc->to].node->contract.network_gb_s, 0));
    gauge_set_group(&gauge, groups_find(gauges->typical, key_of(gauges, arc).text),
                    tolerance_of(arc));
    return gauge;
}

void network_add_figures(struct verdict *verdict, const struct network_gauges *gauges)
{
    static const char *const transports[] = {
        [TRANSPORT_UNKNOWN] = "MPI", [TRANSPORT_RDMA] = "RDMA", [TRANSPORT_TCP] = "TCP"};
    LIST_EACH(const struct arc, arc, gauges->web->arcs) {
        const struct node_path *path = arc->path;
        struct plot plot = {
            .label = path->nic ? "GPU through NIC" : "Node to node",
            .group = text_or(NAME_AT(transports, path->transport), ""),
            .unit = "GB/s",
            .metric = -1,
            .value = arc->value,
            .gauge = network_gauge(gauges, arc),
            .node = gauges->web->ends.at[arc->from].node,
        };
        if (fact_known(path->gb_s))
            figures_add_plot(verdict, &plot);
        if (fact_known(path->latency_us))
            figures_add_plot(verdict, &(struct plot){"Node latency", plot.group, "us", -1, true,
                                                     path->latency_us.value, .node = plot.node});
    }
}
