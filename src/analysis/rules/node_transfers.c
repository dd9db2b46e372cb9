/* Transfers between nodes: wrong data, and slow or broken NICs, nodes and links. */
#include <stdlib.h>

#include "analysis/rules/network_graph.h"
#include "analysis/rules/rules.h"
#include "base/text.h"

struct search {
    struct verdict *verdict;
    const struct network_graph *graph;
    enum cause_id cause;
    const struct network_thresholds *thresholds;
};

static const struct node_path *path_of(const struct edge *edge)
{
    return edge->path;
}

static bool has_failed(const struct edge *edge)
{
    return path_of(edge)->result.outcome == OUTCOME_FAILED;
}

static bool is_corrupt(const struct edge *edge)
{
    return has_failed(edge) && path_of(edge)->result.mismatches.count;
}

static bool gpu_blamed(const struct verdict *verdict, const struct network_end *end)
{
    static const enum cause_id reasons[] = {CAUSE_PCIE_DEGRADED,  CAUSE_HOST_COPY_SLOW,
                                            CAUSE_MEMORY_CORRUPT, CAUSE_THROTTLED,
                                            CAUSE_GPU_IN_USE,     CAUSE_GPUDIRECT_OFF};
    const struct gpu *gpu = network_end_gpu(end);
    for (size_t i = 0; gpu && i < COUNT_OF(reasons); i++)
        if (cause_alarms(verdict, reasons[i], end->node, gpu))
            return true;
    return false;
}

static bool node_blamed(const struct search *search, const struct node *node)
{
    const struct verdict *verdict = search->verdict;
    LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
        if ((*finding)->cause == search->cause && !(*finding)->on.nic && !(*finding)->on.peer)
            return true;
    return false;
}

/* Whether a finding that warns or fails names this port; with NULL, any port of the node. */
static bool port_blamed(const struct verdict *verdict, const struct node *node, const char *port)
{
    LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
        if ((*finding)->severity > SEVERITY_NOTE && (*finding)->on.nic && !(*finding)->on.peer &&
            (!port || text_equal((*finding)->on.nic, port)))
            return true;
    return false;
}

/* Whether a finding already accounts for what goes wrong at this end. */
static bool is_explained(const struct search *search, const struct network_end *end)
{
    const struct verdict *verdict = search->verdict;
    if (node_blamed(search, end->node) || gpu_blamed(verdict, end))
        return true;
    /* Where MPI spreads its traffic, a fault on any port of the node explains a slow path. */
    bool one_port = end->port && (end->pinned || !search->graph->striped);
    return port_blamed(verdict, end->node, one_port ? end->port->name : NULL) ||
           (!end->pinned && search->cause == CAUSE_NETWORK_SLOW &&
            cause_alarms(verdict, CAUSE_NETWORK_ON_TCP, end->node, NULL));
}

/*
 * The edges between ports (pinned) or between nodes that bear on the search, with their severities.
 */
static edge_list edges_to_judge(const struct search *search, bool pinned)
{
    const struct network_graph *graph = search->graph;
    bool *left_out = xcalloc(graph->ends.count, sizeof *left_out);
    for (size_t i = 0; i < graph->ends.count; i++)
        left_out[i] =
            graph->ends.at[i].pinned != pinned || is_explained(search, &graph->ends.at[i]);
    edge_list edges = {0};
    LIST_EACH(const struct edge, each, graph->edges) {
        struct edge edge = *each;
        bool about_data = search->cause == CAUSE_NETWORK_CORRUPT;
        if (left_out[edge.from] || left_out[edge.to] ||
            (has_failed(&edge) && is_corrupt(&edge) != about_data))
            continue;
        if (has_failed(&edge)) {
            edge.severity = SEVERITY_FAIL;
            edge.value = 0;
        } else if (!about_data) {
            struct threshold threshold = network_threshold(search->thresholds, &edge);
            edge.severity = threshold_judge(&threshold, edge.value);
            if (!threshold_applies(&threshold))
                verdict_add_untested(search->verdict,
                                     "the network's speed (no like nodes, port rate or profile)");
        }
        *LIST_ADD(edges) = edge;
    }
    free(left_out);
    return edges;
}

/*
 * Congestion, other jobs and the switches between two good ends can all slow a healthy path, so
 * such a path only warns. Switches alone never take it under the failing share of its ports' rate.
 */
static enum severity severity_of_blame(const struct search *search, const struct blame *blame)
{
    const struct edge *edge = &blame->edge;
    const struct network_end *ends = search->graph->ends.at;
    if (has_failed(edge))
        return SEVERITY_FAIL;
    struct threshold threshold = network_threshold(search->thresholds, edge);
    if (blame->kind == BLAME_LINK && !edge->alone) {
        verdict_add_untested(search->verdict, "some links that were slow only beside others");
        return SEVERITY_NONE;
    }
    if (edge->value < threshold.profile)
        return SEVERITY_FAIL;
    /* Without RDMA, single pairs scatter too much for the warning limit. */
    if (blame->kind == BLAME_LINK && path_of(edge)->transport != TRANSPORT_RDMA &&
        edge->severity < SEVERITY_FAIL)
        return SEVERITY_NONE;
    bool doubtful = !edge->alone || node_is_shared(ends[blame->end].node);
    if (blame->kind != BLAME_END)
        doubtful |= node_is_shared(ends[blame->other].node);
    if (blame->kind == BLAME_LINK)
        doubtful |= edge->value >= limits_of_peak(threshold.peak).fail;
    return doubtful ? SEVERITY_WARN : edge->severity;
}

static char *describe(const struct search *search, const struct blame *blame, const char *scope)
{
    const struct edge *edge = &blame->edge;
    const struct network_end *end = &search->graph->ends.at[blame->end];
    char *text;
    if (has_failed(edge)) {
        text = path_describe_failure(&path_of(edge)->result);
    } else {
        struct threshold threshold = network_threshold(search->thresholds, edge);
        text = threshold_describe(&threshold, edge->value);
    }
    text_set(&text, "%s: %s.", scope, text);
    if (edge->alone && !has_failed(edge))
        text_append(&text, " ", "Measured alone.");
    if (!end->pinned && end->port)
        text_append(&text, " ", "The counters show that MPI used %s.",
                    text_or(end->port->name, "a port"));
    return text;
}

static struct finding *add_finding(const struct search *search, const struct blame *blame,
                                   const char *scope)
{
    const struct network_end *end = &search->graph->ends.at[blame->end];
    enum severity severity = severity_of_blame(search, blame);
    if (!severity)
        return NULL;
    /*
     * If NCCL failed and neither port is cleared, its set-up is likelier at fault than the
     * hardware.
     */
    bool setup = end->pinned && blame->kind == BLAME_EITHER && has_failed(&blame->edge) &&
                 !is_corrupt(&blame->edge);
    char *evidence = describe(search, blame, scope);
    struct finding *finding =
        verdict_add(search->verdict, setup ? CAUSE_COLLECTIVE_FAILED : search->cause, end->node,
                    NULL, "%s", evidence);
    free(evidence);
    finding->severity = severity;
    finding->on.nic = end->pinned ? text_or(end->port->name, "") : NULL;
    return finding;
}

static bool pair_named(const struct search *search, const struct node *node, const char *peer)
{
    const struct verdict *verdict = search->verdict;
    LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
        if ((*finding)->cause == search->cause && !(*finding)->on.nic &&
            text_equal((*finding)->on.peer, peer))
            return true;
    return false;
}

static void name_pair(const struct search *search, const struct blame *blame)
{
    const struct network_end *end = &search->graph->ends.at[blame->end];
    const struct network_end *other = &search->graph->ends.at[blame->other];
    const char *peer = text_or(other->node->host, "");
    if (is_explained(search, end) || is_explained(search, other) ||
        pair_named(search, end->node, peer))
        return;
    bool link = blame->kind == BLAME_LINK;
    struct finding *finding = add_finding(search, blame, blame_pair_words(blame->kind));
    if (!finding)
        return;
    finding->on.peer = peer;
    finding->drains = false;
    if (finding->cause == search->cause)
        text_set(&finding->fix, "%s",
                 link ? "Check the switches and cables on the route between the two."
                      : "Run again with two more nodes that are known to be good.");
}

/* Names the ports at fault on one node, or the node if all are. Gives the number of blames used. */
static size_t name_ports(const struct search *search, const struct blame *first, size_t most)
{
    const struct node *node = search->graph->ends.at[first->end].node;
    size_t count = 0, driven = 0;
    while (count < most && first[count].kind == BLAME_END &&
           search->graph->ends.at[first[count].end].node == node)
        count++;
    LIST_EACH(const struct rdma_port, port, node->links.ports)
        driven += port->gpu != NULL;
    bool whole_node = count > 1 && count >= driven;
    for (size_t i = 0; i < (whole_node ? 1 : count); i++) {
        struct finding *finding = add_finding(search, &first[i],
                                              whole_node ? "Through every port, with every partner"
                                                         : "With every partner");
        if (whole_node) {

            finding->on.nic = NULL;
        }
    }
    return count;
}

static blame_list assign_blame(const struct search *search, bool pinned)
{
    edge_list edges = edges_to_judge(search, pinned);
    blame_list blames = blame_assign(edges, search->graph->ends.count);
    free(edges.at);
    return blames;
}

/* Names ports, then nodes and pairs of nodes, then pairs of ports: each may explain the next. */
static void search_for_faults(const struct search *search)
{
    blame_list ports = assign_blame(search, true);
    size_t done = 0;
    while (done < ports.count && ports.at[done].kind == BLAME_END)
        done += name_ports(search, &ports.at[done], ports.count - done);

    blame_list nodes = assign_blame(search, false);
    LIST_EACH(const struct blame, blame, nodes) {
        if (blame->kind == BLAME_END)
            add_finding(search, blame, "With every partner");
        else
            name_pair(search, blame);
    }
    while (done < ports.count)
        name_pair(search, &ports.at[done++]);
    free(ports.at);
    free(nodes.at);
}

static void list_unpaired(struct verdict *verdict)
{
    LIST_EACH(const struct node, node, verdict->record->nodes)
        if (node->links.index > ALL_PAIRS_ROUND_LIMIT && node->settings.level == LEVEL_DEEP &&
            node->links.paths.count) {
            verdict_add_untested(verdict, "node pairs beyond %d rounds", ALL_PAIRS_ROUND_LIMIT);
            return;
        }
}

void rules_node_transfers(struct verdict *verdict)
{
    struct network_graph graph = network_graph_read(verdict->record);
    struct network_thresholds thresholds = network_thresholds_create(&graph);
    search_for_faults(&(struct search){verdict, &graph, CAUSE_NETWORK_CORRUPT, &thresholds});
    search_for_faults(&(struct search){verdict, &graph, CAUSE_NETWORK_SLOW, &thresholds});
    list_unpaired(verdict);
    network_add_figures(verdict, &thresholds);
    network_thresholds_release(&thresholds);
    network_graph_release(&graph);
}
