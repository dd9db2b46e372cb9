/* Transfers between nodes: wrong data, and slow or broken NICs, nodes and links. */
#include <stdlib.h>

#include "analysis/rules/links.h"
#include "analysis/rules/network_gauge.h"
#include "base/text.h"

struct inquiry {
    struct verdict *verdict;
    const struct web *web;
    enum cause_id cause;
    const struct network_gauges *gauges;
};

static const struct node_path *path_of(const struct arc *arc)
{
    return arc->path;
}

static bool has_failed(const struct arc *arc)
{
    return path_of(arc)->result.outcome == OUTCOME_FAILED;
}

static bool is_corrupt(const struct arc *arc)
{
    return has_failed(arc) && path_of(arc)->result.mismatches.count;
}

static bool gpu_blamed(const struct verdict *verdict, const struct web_end *end)
{
    static const enum cause_id reasons[] = {CAUSE_PCIE_DEGRADED,  CAUSE_HOST_COPY_SLOW,
                                            CAUSE_MEMORY_CORRUPT, CAUSE_THROTTLED,
                                            CAUSE_GPU_IN_USE,     CAUSE_GPUDIRECT_OFF};
    const struct gpu *gpu = web_end_gpu(end);
    for (size_t i = 0; gpu && i < COUNT_OF(reasons); i++)
        if (cause_alarms(verdict, reasons[i], end->node, gpu))
            return true;
    return false;
}

static bool node_blamed(const struct inquiry *inquiry, const struct node *node)
{
    const struct verdict *verdict = inquiry->verdict;
    LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
        if ((*finding)->cause == inquiry->cause && !(*finding)->nic && !(*finding)->peer)
            return true;
    return false;
}

/* Whether a finding already accounts for what goes wrong at this end. */
static bool is_excused(const struct inquiry *inquiry, const struct web_end *end)
{
    const struct verdict *verdict = inquiry->verdict;
    if (node_blamed(inquiry, end->node) || gpu_blamed(verdict, end))
        return true;
    /* Where MPI spreads its traffic over ports, one that is left to carry it all is not at fault.
     */
    bool one_port = end->port && (end->pinned || !inquiry->web->striped);
    return port_blamed(verdict, end->node, one_port ? end->port->name : NULL) ||
           (!end->pinned && inquiry->cause == CAUSE_NETWORK_SLOW &&
            cause_alarms(verdict, CAUSE_NETWORK_ON_TCP, end->node, NULL));
}

/* The web's arcs of one kind that bear on the inquiry, each with its severity. */
static arc_list gather(const struct inquiry *inquiry, bool pinned)
{
    const struct web *web = inquiry->web;
    bool *left_out = xcalloc(web->ends.count, sizeof *left_out);
    for (size_t i = 0; i < web->ends.count; i++)
        left_out[i] = web->ends.at[i].pinned != pinned || is_excused(inquiry, &web->ends.at[i]);
    arc_list arcs = {0};
    LIST_EACH(const struct arc, each, web->arcs) {
        struct arc arc = *each;
        bool about_data = inquiry->cause == CAUSE_NETWORK_CORRUPT;
        if (left_out[arc.from] || left_out[arc.to] ||
            (has_failed(&arc) && is_corrupt(&arc) != about_data))
            continue;
        if (has_failed(&arc)) {
            arc.severity = SEVERITY_FAIL;
            arc.value = 0;
        } else if (!about_data) {
            struct gauge gauge = network_gauge(inquiry->gauges, &arc);
            arc.severity = gauge_judge(&gauge, arc.value);
            if (!gauge_applies(&gauge))
                verdict_add_untested(inquiry->verdict,
                                     "the network's speed (no like nodes, port rate or profile)");
        }
        *LIST_ADD(arcs) = arc;
    }
    free(left_out);
    return arcs;
}

/*
 * Congestion, neighbours and the switches between two good ends can all slow a healthy path. But
 * no number of switches takes it under the failing share of its ports' rate.
 */
static enum severity temper(const struct inquiry *inquiry, const struct blame *blame)
{
    const struct arc *arc = &blame->arc;
    const struct web_end *ends = inquiry->web->ends.at;
    if (has_failed(arc))
        return SEVERITY_FAIL;
    struct gauge gauge = network_gauge(inquiry->gauges, arc);
    if (blame->kind == BLAME_LINK && !arc->alone) {
        verdict_add_untested(inquiry->verdict, "some links that were slow only beside others");
        return SEVERITY_NONE;
    }
    if (arc->value < gauge.profile)
        return SEVERITY_FAIL;
    /* Without RDMA, single pairs scatter too much for the warning limit. */
    if (blame->kind == BLAME_LINK && path_of(arc)->transport != TRANSPORT_RDMA &&
        arc->severity < SEVERITY_FAIL)
        return SEVERITY_NONE;
    bool doubtful = !arc->alone || node_is_shared(ends[blame->end].node);
    if (blame->kind != BLAME_END)
        doubtful |= node_is_shared(ends[blame->other].node);
    if (blame->kind == BLAME_LINK)
        doubtful |= arc->value >= limits_of_peak(gauge.peak).fail;
    return doubtful ? SEVERITY_WARN : arc->severity;
}

static char *describe(const struct inquiry *inquiry, const struct blame *blame, const char *scope)
{
    const struct arc *arc = &blame->arc;
    const struct web_end *end = &inquiry->web->ends.at[blame->end];
    char *text;
    if (has_failed(arc)) {
        text = path_describe_failure(&path_of(arc)->result);
    } else {
        struct gauge gauge = network_gauge(inquiry->gauges, arc);
        text = gauge_describe(&gauge, arc->value);
    }
    text_set(&text, "%s: %s.", scope, text);
    if (arc->alone && !has_failed(arc))
        text_append(&text, " ", "Measured alone.");
    if (!end->pinned && end->port)
        text_append(&text, " ", "The counters show that MPI used %s.",
                    text_or(end->port->name, "a port"));
    return text;
}

static struct finding *add_finding(const struct inquiry *inquiry, const struct blame *blame,
                                   const char *scope)
{
    const struct web_end *end = &inquiry->web->ends.at[blame->end];
    enum severity severity = temper(inquiry, blame);
    if (!severity)
        return NULL;
    /* Where NCCL works on no such port, its set-up is likelier at fault than the hardware. */
    bool setup = end->pinned && blame->kind == BLAME_EITHER && has_failed(&blame->arc) &&
                 !is_corrupt(&blame->arc);
    char *evidence = describe(inquiry, blame, scope);
    struct finding *finding =
        verdict_add(inquiry->verdict, setup ? CAUSE_COLLECTIVE_FAILED : inquiry->cause, end->node,
                    NULL, "%s", evidence);
    free(evidence);
    finding->severity = severity;
    finding->nic = end->pinned ? xstrdup(text_or(end->port->name, "")) : NULL;
    return finding;
}

static bool pair_named(const struct inquiry *inquiry, const struct node *node, const char *peer)
{
    const struct verdict *verdict = inquiry->verdict;
    LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
        if ((*finding)->cause == inquiry->cause && !(*finding)->nic &&
            text_equal((*finding)->peer, peer))
            return true;
    return false;
}

static void name_pair(const struct inquiry *inquiry, const struct blame *blame)
{
    const struct web_end *end = &inquiry->web->ends.at[blame->end];
    const struct web_end *other = &inquiry->web->ends.at[blame->other];
    const char *peer = text_or(other->node->host, "");
    if (is_excused(inquiry, end) || is_excused(inquiry, other) ||
        pair_named(inquiry, end->node, peer))
        return;
    bool link = blame->kind == BLAME_LINK;
    struct finding *finding = add_finding(inquiry, blame, blame_pair_words(blame->kind));
    if (!finding)
        return;
    finding->peer = xstrdup(peer);
    finding->drains = false;
    if (finding->cause == inquiry->cause)
        text_set(&finding->fix, "%s",
                 link ? "Check the switches and cables on the route between the two."
                      : "Run again with two more nodes that are known to be good.");
}

/* Gives how many blames it has dealt with: all those of one node's ports. */
static size_t name_ports(const struct inquiry *inquiry, const struct blame *first, size_t most)
{
    const struct node *node = inquiry->web->ends.at[first->end].node;
    size_t count = 0, driven = 0;
    while (count < most && first[count].kind == BLAME_END &&
           inquiry->web->ends.at[first[count].end].node == node)
        count++;
    LIST_EACH(const struct rdma_port, port, node->links.ports)
        driven += port->gpu != NULL;
    bool whole_node = count > 1 && count >= driven;
    for (size_t i = 0; i < (whole_node ? 1 : count); i++) {
        struct finding *finding = add_finding(inquiry, &first[i],
                                              whole_node ? "Through every port, with every partner"
                                                         : "With every partner");
        if (whole_node) {
            free(finding->nic);
            finding->nic = NULL;
        }
    }
    return count;
}

static blame_list assign(const struct inquiry *inquiry, bool pinned)
{
    arc_list arcs = gather(inquiry, pinned);
    blame_list blames = blame_assign(arcs, inquiry->web->ends.count);
    free(arcs.at);
    return blames;
}

/* From the most exact culprit to the least, as each accounts for what the next would see. */
static void inquire(const struct inquiry *inquiry)
{
    blame_list ports = assign(inquiry, true);
    size_t done = 0;
    while (done < ports.count && ports.at[done].kind == BLAME_END)
        done += name_ports(inquiry, &ports.at[done], ports.count - done);

    blame_list nodes = assign(inquiry, false);
    LIST_EACH(const struct blame, blame, nodes) {
        if (blame->kind == BLAME_END)
            add_finding(inquiry, blame, "With every partner");
        else
            name_pair(inquiry, blame);
    }
    while (done < ports.count)
        name_pair(inquiry, &ports.at[done++]);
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

void rules_network(struct verdict *verdict)
{
    struct web web = web_read(verdict->record);
    struct network_gauges gauges = network_gauges_create(&web);
    inquire(&(struct inquiry){verdict, &web, CAUSE_NETWORK_CORRUPT, &gauges});
    inquire(&(struct inquiry){verdict, &web, CAUSE_NETWORK_SLOW, &gauges});
    list_unpaired(verdict);
    network_add_figures(verdict, &gauges);
    network_gauges_release(&gauges);
    web_release(&web);
}
