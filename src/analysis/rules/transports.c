/* Libraries that do not use the hardware as it could be used. */
#include <math.h>
#include <stdlib.h>

#include "analysis/rules/network_graph.h"
#include "analysis/rules/path_thresholds.h"
#include "analysis/rules/rules.h"
#include "base/text.h"

static const double FAR_SLOWER = 0.6, FABRIC_GBIT_S = 100;

/* Common Ethernet cards show as RDMA ports too, on networks that were never set up for it. */
static bool has_fabric(const struct node *node)
{
    LIST_EACH(const struct rdma_port, port, node->links.ports)
        if (port->active && (!text_equal(port->link_layer, "Ethernet") ||
                             fact_or(port->rate_gbit_s, 0) >= FABRIC_GBIT_S))
            return true;
    return fact_or(node->contract.nics, 0) > 0;
}

/* A node that speaks RDMA with anyone is not the one that forces TCP on a pair. */
static void judge_tcp(struct verdict *verdict)
{
    struct usage {
        const struct node_path *tcp;
        bool other;
    };
    struct network_graph graph = network_graph_read(verdict->record);
    struct usage *usages = xcalloc(graph.ends.count, sizeof *usages);
    bool rdma_works = false;
    LIST_EACH(const struct edge, edge, graph.edges) {
        const struct node_path *path = edge->path;
        rdma_works |= path->transport == TRANSPORT_RDMA;
        if (path->transport != TRANSPORT_TCP)
            usages[edge->from].other = true;
        else if (links_active_ports(&graph.ends.at[edge->to].node->links))
            usages[edge->from].tcp = path;
    }
    for (size_t i = 0; i < graph.ends.count; i++) {
        const struct node *node = graph.ends.at[i].node;
        int ports = usages[i].tcp && !usages[i].other ? links_active_ports(&node->links) : 0;
        if (!ports)
            continue;
        struct finding *finding = verdict_add(
            verdict, CAUSE_NETWORK_ON_TCP, node, NULL,
            "%d RDMA port%s up, yet the traffic of %s went through the kernel's IP stack.", ports,
            ports == 1 ? " is" : "s are", text_or(node->links.mpi_library, "MPI"));
        if (!rdma_works && !has_fabric(node))
            finding->severity = SEVERITY_NOTE;
    }
    free(usages);
    network_graph_release(&graph);
}

static void judge_gpudirect(struct verdict *verdict, const struct node *node)
{
    const struct links *links = &node->links;
    double host = 0, device = 0;
    LIST_EACH(const struct node_path, path, links->paths) {
        double *best = path->nic ? &device : &host;
        if (path->transport == TRANSPORT_RDMA)
            *best = fmax(*best, fact_or(path->gb_s, 0));
    }
    LIST_EACH(const struct node_path, path, links->device_mpi.paths)
        device = fmax(device, fact_or(path->gb_s, 0));
    if (device > 0 && device < FAR_SLOWER * host && !fact_or(links->peer_memory, 1) &&
        !fact_or(links->dma_buf, 0))
        verdict_add(verdict, CAUSE_GPUDIRECT_OFF, node, NULL,
                    "Device buffers cross the network at %.1f GB/s, host buffers at %.1f. "
                    "nvidia_peermem is not loaded%s.",
                    device, host, fact_known(links->dma_buf) ? ", and CUDA offers no DMA-BUF" : "");
}

static void judge_device_mpi(struct verdict *verdict, const struct node *node)
{
    const struct device_mpi *mpi = &node->links.device_mpi;
    const struct result *result = &node->checks[CHECK_MPI_GPU];
    const char *library = text_or(node->links.mpi_library, "MPI");
    if (result->outcome == OUTCOME_FAILED || mpi->under_way) {
        char *seen = result->outcome == OUTCOME_FAILED ? path_describe_failure(result)
                                                       : xstrdup("the job ended during the test");
        struct finding *finding = verdict_add(
            verdict, CAUSE_MPI_NOT_GPU_AWARE, node, NULL,
            "%s says that it takes device buffers, and fails on them (%s).", library, seen);
        /* Wrong data spoils results without a word, which a crash does not. */
        finding->severity = result->mismatches.count ? SEVERITY_FAIL : SEVERITY_WARN;
        text_set(&finding->fix, "Check MPI's CUDA settings (Open MPI 4: --mca opal_cuda_support 1; "
                                "UCX_TLS), or stage through host memory.");
        free(seen);
    } else if (!fact_or(mpi->claimed, 1)) {
        verdict_add(verdict, CAUSE_MPI_NOT_GPU_AWARE, node, NULL,
                    "%s says that it does not take device buffers.", library);
    }
}

static void add_device_figures(struct verdict *verdict, const struct node *node)
{
    const struct device_mpi *mpi = &node->links.device_mpi;
    struct data_point point = {
        "GPU MPI, in node", "MPI", "GB/s", -1, .value = mpi->in_node_gb_s.value, .node = node};
    if (fact_known(mpi->in_node_gb_s))
        figures_add_point(verdict, &point);
    point.label = "GPU MPI, nodes";
    LIST_EACH(const struct node_path, path, mpi->paths) {
        point.value = path->gb_s.value;
        if (fact_known(path->gb_s))
            figures_add_point(verdict, &point);
    }
}

void rules_transports(struct verdict *verdict)
{
    judge_tcp(verdict);
    LIST_EACH(const struct node, node, verdict->record->nodes) {
        judge_gpudirect(verdict, node);
        judge_device_mpi(verdict, node);
        add_device_figures(verdict, node);
    }
}
