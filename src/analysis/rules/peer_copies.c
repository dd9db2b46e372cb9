/* Copies between the GPUs of a node: wrong data, and slow GPUs or pairs. */
#include <math.h>
#include <stdlib.h>

#include "analysis/rules/peer_graph.h"
#include "analysis/rules/rules.h"
#include "base/text.h"

struct search {
    struct verdict *verdict;
    const struct peer_graphs *graphs;
    const struct peer_graph *graph;
};

/* What the evidence says of a fault, and how grave it is. */
struct description {
    char *seen;
    enum severity severity;
    const char *fix; /* NULL for the cause's own */
};

typedef struct description describe_function(const struct search *search, const struct edge *edge);

static struct finding *add_finding(const struct search *search, enum cause_id cause,
                                   const struct blame *blame, bool whole_node, const char *seen)
{
    const struct node *node = search->graph->node;
    if (whole_node)
        return verdict_add(search->verdict, cause, node, NULL, "Between the node's GPUs: %s.",
                           seen);
    struct finding *finding = verdict_add(
        search->verdict, cause, node, &node->gpus.at[blame->end], "%s: %s.",
        blame->kind == BLAME_END ? "With every other GPU" : blame_pair_words(blame->kind), seen);
    if (blame->kind != BLAME_END)
        finding->on.peer_gpu = node->gpus.at[blame->other].bus_id;
    return finding;
}

/* Frees `edges`. Several pairs with no clear culprit make one finding, on the node. */
static void name_culprits(const struct search *search, enum cause_id cause, edge_list edges,
                          describe_function *describe)
{
    blame_list blames = blame_assign(edges, search->graph->node->gpus.count);
    const struct blame *gravest_unclear = NULL;
    int unclear = 0;
    LIST_EACH(const struct blame, blame, blames)
        if (blame->kind == BLAME_EITHER &&
            (!unclear++ || blame->edge.severity > gravest_unclear->edge.severity))
            gravest_unclear = blame;
    LIST_EACH(const struct blame, blame, blames) {
        if (blame->kind == BLAME_EITHER && blame != gravest_unclear)
            continue;
        struct description description = describe(search, &blame->edge);
        struct finding *finding = add_finding(
            search, cause, blame, blame == gravest_unclear && unclear > 1, description.seen);
        finding->severity = description.severity;
        if (description.fix)
            text_set(&finding->fix, "%s", description.fix);
        free(description.seen);
    }
    free(blames.at);
    free(edges.at);
}

static struct description describe_corruption(const struct search *search, const struct edge *edge)
{
    (void)search;
    const struct peer_path *path = edge->path;
    struct description description = {path_describe_failure(&path->result), SEVERITY_FAIL, NULL};
    bool staged_wrong = path->staged.outcome == OUTCOME_FAILED;
    if (path->staged.outcome >= OUTCOME_PASSED)
        text_append(&description.seen, "; ", "staged through the host, the copy was %s",
                    staged_wrong ? "wrong too" : "right");
    if (staged_wrong)
        description.fix = "Test the GPUs' memory with --level deep, then reseat them.";
    return description;
}

static void judge_data(const struct search *search)
{
    const struct peer_graph *graph = search->graph;
    edge_list edges = {0};
    LIST_EACH(const struct edge, edge, graph->edges) {
        const struct result *result = &((const struct peer_path *)edge->path)->result;
        bool wrong = result->outcome == OUTCOME_FAILED;
        if ((wrong || result->outcome == OUTCOME_PASSED) &&
            !graph->ends[edge->from].bad_data_explained &&
            !graph->ends[edge->to].bad_data_explained)
            *LIST_ADD(edges) = (struct edge){
                edge->from, edge->to, wrong ? SEVERITY_FAIL : SEVERITY_NONE, 0, true, edge->path};
    }
    name_culprits(search, CAUSE_PEER_CORRUPT, edges, describe_corruption);
}

static struct description describe_slowness(const struct search *search, const struct edge *edge)
{
    const struct peer_graph *graph = search->graph;
    struct threshold threshold = peer_threshold(search->graphs, graph, edge);
    struct description description = {threshold_describe(&threshold, edge->value), edge->severity,
                                      NULL};
    if (edge->alone)
        text_append(&description.seen, ". ", "Measured again, alone");
    /* Without a switch the path may run over PCIe, beside the traffic of other jobs. */
    if (node_is_shared(graph->node) && !peer_edge_is_switched(graph, edge) &&
        edge->value >= threshold.profile)
        description.severity = SEVERITY_WARN;
    return description;
}

static void judge_speed(const struct search *search)
{
    const struct peer_graph *graph = search->graph;
    edge_list edges = {0};
    bool unjudged = false;
    LIST_EACH(const struct edge, edge, graph->edges) {
        if (isnan(edge->value))
            continue;
        const struct gpu *gpu = &graph->node->gpus.at[edge->from];
        struct data_point point = {.label = metric_infos[METRIC_PEER].label,
                                   .group = text_or(gpu->name, "unknown model"),
                                   .unit = "GB/s",
                                   .metric = METRIC_PEER,
                                   .value = edge->value,
                                   .threshold = peer_threshold(search->graphs, graph, edge),
                                   .node = graph->node,
                                   .gpu = gpu};
        figures_add_point(search->verdict, &point);
        if (!peer_edge_has_speed(graph, edge))
            continue;
        unjudged |= !threshold_applies(&point.threshold);
        /* A path with no threshold clears neither of its ends. */
        if (threshold_applies(&point.threshold))
            *LIST_ADD(edges) = (struct edge){
                edge->from,  edge->to,    threshold_judge(&point.threshold, edge->value),
                edge->value, edge->alone, edge->path};
    }
    if (unjudged)
        verdict_add_untested(search->verdict, "the speed of peer copies (no like node or profile)");
    name_culprits(search, CAUSE_PEER_SLOW, edges, describe_slowness);
}

void rules_peer_copies(struct verdict *verdict)
{
    struct peer_graphs graphs = peer_graphs_read(verdict);
    LIST_EACH(const struct peer_graph, graph, graphs.all) {
        struct search search = {verdict, &graphs, graph};
        judge_data(&search);
        judge_speed(&search);
    }
    peer_graphs_release(&graphs);
}
