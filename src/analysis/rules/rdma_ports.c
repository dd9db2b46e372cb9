/* RDMA ports that are down, slow, missing or noisy, and their NICs' PCIe links. */
#include <math.h>
#include <stdlib.h>

#include "analysis/rules/path_thresholds.h"
#include "analysis/rules/pcie_links.h"
#include "analysis/rules/rules.h"
#include "base/text.h"

/* The port counts of like nodes, and the state, rate and PCIe link of each port name on them. */
struct fleet {
    struct verdict *verdict;
    struct groups *port_counts, *active, *rates, *slots;
};

/* NULL for a node whose ports may not have been read, or whose kind is not known. */
static char *node_key(const struct node *node)
{
    if (!node->links.ports.count && !(node->finished && node->gpus.count))
        return NULL;
    return xasprintf("%zu %s", node->system.bus_gpus.count,
                     node->gpus.count ? text_or(node->gpus.at[0].name, "") : "");
}

static char *port_key(const char *kind, const struct rdma_port *port)
{
    return xasprintf("%s\n%s", kind, text_or(port->name, ""));
}

static void add_to_groups(const struct fleet *fleet, const struct node *node, const char *kind)
{
    groups_add(fleet->port_counts, kind, (double)node->links.ports.count);
    LIST_EACH(const struct rdma_port, port, node->links.ports) {
        char *key = port_key(kind, port);
        groups_add(fleet->active, key, port->active);
        if (port->active && fact_known(port->rate_gbit_s))
            groups_add(fleet->rates, key, port->rate_gbit_s.value);
        pcie_add_slot(fleet->slots, key, &port->pcie);
        free(key);
    }
}

/*
 * A value under the usual one fails if a majority of two or more has that one; otherwise it warns.
 */
static enum severity short_of_most(const struct group *like, double value)
{
    if (!like || value >= like->mode)
        return SEVERITY_NONE;
    return like->mode_count > 1 && 2 * like->mode_count > like->values.count ? SEVERITY_FAIL
                                                                             : SEVERITY_WARN;
}

static const char *nodes_word(const struct group *like)
{
    return like->mode_count == 1 ? "node" : "nodes";
}

static bool meets_profile(const struct contract *contract, const struct rdma_port *port)
{
    return port->active && fact_or(port->rate_gbit_s, INFINITY) >= fact_or(contract->nic_gbit_s, 0);
}

static int ports_meeting_profile(const struct node *node)
{
    int count = 0;
    LIST_EACH(const struct rdma_port, port, node->links.ports)
        count += meets_profile(&node->contract, port);
    return count;
}

/* With the ports that the profile asks for, any others are the site's own business. */
static bool profile_is_met(const struct node *node)
{
    return fact_known(node->contract.nics) &&
           ports_meeting_profile(node) >= node->contract.nics.value;
}

static enum severity judge_link(const struct fleet *fleet, const struct node *node,
                                const struct rdma_port *port, const char *key, char **evidence)
{
    const struct group *like = groups_find(port->active ? fleet->rates : fleet->active, key);
    double rate = fact_or(port->rate_gbit_s, INFINITY);
    enum severity severity = short_of_most(like, port->active ? rate : 0);
    if (profile_is_met(node))
        return SEVERITY_NONE;
    if (port->active && !meets_profile(&node->contract, port)) {
        text_set(evidence, "The port runs at %g Gb/s; the profile asks for %g.", rate,
                 node->contract.nic_gbit_s.value);
        return SEVERITY_FAIL;
    }
    if (severity && port->active)
        text_set(evidence, "The port runs at %g Gb/s, and at %g on %zu like %s.", rate, like->mode,
                 like->mode_count, nodes_word(like));
    else if (severity)
        text_set(evidence, "The port is down (%s), and up on %zu like %s.",
                 text_or(port->state, "unknown"), like->mode_count, nodes_word(like));
    return severity && fact_known(node->contract.nics) ? SEVERITY_FAIL : severity;
}

static enum severity judge_errors(const struct node *node, const struct rdma_port *port,
                                  char **evidence)
{
    enum severity gravest = SEVERITY_NONE;
    LIST_EACH(const struct port_counter, counter, port->errors) {
        enum severity severity = link_errors_severity(node, counter->grown);
        if (!severity)
            continue;
        if (text_equal(counter->name, "link_downed"))
            severity = SEVERITY_FAIL;
        gravest = severity > gravest ? severity : gravest;
        text_append(evidence, " ", "Its counter %s grew by %.0f during the run.",
                    text_or(counter->name, "of errors"), counter->grown);
    }
    return gravest;
}

static void judge_slot(const struct fleet *fleet, const struct node *node,
                       const struct rdma_port *port, const char *key)
{
    /* A card with two ports has one link. */
    if (port > node->links.ports.at && port->bus_id >> 3 == port[-1].bus_id >> 3)
        return;
    struct pcie_facts facts = {.link = &port->pcie, .slots = fleet->slots, .slot = key};
    LIST_EACH(const struct node_path, path, node->links.paths)
        if (port->name && text_equal(path->carrier, port->name))
            fact_keep_highest(&facts.copy_gb_s, path->gb_s);
    struct finding *finding = pcie_judge(fleet->verdict, node, NULL, &facts);
    if (!finding)
        return;
    finding->on.nic = text_or(port->name, "");
    text_set(&finding->fix, "Reseat the NIC at %s, or its riser.", pci_format(port->bus_id).text);
}

/* True if it made a finding that the port is down or slow. */
static bool judge_port(const struct fleet *fleet, const struct node *node,
                       const struct rdma_port *port, const char *kind)
{
    char *key = port_key(kind, port), *evidence = NULL;
    enum severity link = judge_link(fleet, node, port, key, &evidence);
    enum severity errors = judge_errors(node, port, &evidence);
    if (evidence) {
        struct finding *finding =
            verdict_add(fleet->verdict, CAUSE_NIC_DOWN, node, NULL, "%s", evidence);
        finding->severity = link > errors ? link : errors;
        finding->on.nic = text_or(port->name, "");
    }
    judge_slot(fleet, node, port, key);
    free(evidence);
    free(key);
    return link;
}

/* The ports that are down, or slower than others of their kind here. NULL if there is none. */
static char *list_lesser_ports(const struct node *node)
{
    char *list = NULL;
    LIST_EACH(const struct rdma_port, port, node->links.ports) {
        bool slower = false;
        LIST_EACH(const struct rdma_port, other, node->links.ports)
            slower |= other->active && text_equal(other->link_layer, port->link_layer) &&
                      fact_or(other->rate_gbit_s, 0) > fact_or(port->rate_gbit_s, INFINITY);
        if (!port->active)
            text_append(&list, ", ", "%s is down", text_or(port->name, "a port"));
        else if (slower)
            text_append(&list, ", ", "%s runs at %g Gb/s", text_or(port->name, "a port"),
                        port->rate_gbit_s.value);
    }
    return list;
}

/* What no single port explains: too few ports, or differences between the ports of the node. */
static void judge_node(const struct fleet *fleet, const struct node *node, const char *kind)
{
    const struct group *like = groups_find(fleet->port_counts, kind);
    enum severity missing = short_of_most(like, (double)node->links.ports.count);
    char *lesser = list_lesser_ports(node);
    if (fact_known(node->contract.nics)) {
        verdict_add(fleet->verdict, CAUSE_NIC_DOWN, node, NULL,
                    "%d RDMA ports are up; the profile asks for %g%s%s.",
                    ports_meeting_profile(node), node->contract.nics.value, lesser ? ": " : "",
                    text_or(lesser, ""));
    } else if (missing) {
        struct finding *finding =
            verdict_add(fleet->verdict, CAUSE_NIC_DOWN, node, NULL,
                        "There are %zu RDMA ports, and %g on %zu like %s.", node->links.ports.count,
                        like->mode, like->mode_count, nodes_word(like));
        finding->severity = missing;
        text_set(&finding->fix, "Look for the missing NIC in lspci and dmesg, then reseat it.");
    } else if (lesser) {
        verdict_add(fleet->verdict, CAUSE_NIC_DOWN, node, NULL,
                    "%s. No profile or like node says that it should be otherwise.", lesser)
            ->severity = SEVERITY_NOTE;
    }
    free(lesser);
}

static void list_unloaded(struct verdict *verdict, const struct node *node)
{
    if (node->settings.wanted[CHECK_BURN] && node->links.paths.count &&
        !node->links.nccl_job.collectives.count && links_active_ports(&node->links) > 1)
        verdict_add_untested(verdict, "ports that MPI does not use, under load (needs nccl)");
}

static void judge(const struct fleet *fleet, const struct node *node, const char *kind)
{
    bool named = false;
    list_unloaded(fleet->verdict, node);
    LIST_EACH(const struct rdma_port, port, node->links.ports)
        named |= judge_port(fleet, node, port, kind);
    if (!named && !profile_is_met(node))
        judge_node(fleet, node, kind);
}

static void each_node(const struct fleet *fleet,
                      void (*visit)(const struct fleet *, const struct node *, const char *kind))
{
    LIST_EACH(const struct node, node, fleet->verdict->record->nodes) {
        char *kind = node_key(node);
        if (kind)
            visit(fleet, node, kind);
        free(kind);
    }
}

void rules_rdma_ports(struct verdict *verdict)
{
    struct fleet fleet = {verdict, groups_create(), groups_create(), groups_create(),
                          groups_create()};
    each_node(&fleet, add_to_groups);
    each_node(&fleet, judge);
    groups_destroy(fleet.port_counts);
    groups_destroy(fleet.active);
    groups_destroy(fleet.rates);
    groups_destroy(fleet.slots);
}
