/* RDMA ports that are down, slow, missing or noisy, and their NICs' PCIe links. */
#include <math.h>
#include <stdlib.h>

#include "analysis/rules/link_errors.h"
#include "analysis/rules/pcie_links.h"
#include "analysis/rules/rules.h"
#include "base/text.h"

/* The port counts of like nodes, and the state, rate and PCIe link of each port name on them. */
struct fleet {
    struct verdict *verdict;
    struct poll port_counts, active, rates;
    struct pcie_polls slots;
};

/* Of the port, or with NULL of its node. */
static struct like_key key_of(const struct fleet *fleet, const struct node *node,
                              const struct rdma_port *port)
{
    struct subject part = port ? subject_port(node, port->name) : subject_of(node, NULL);
    return like_key(fleet->verdict, ALIKE_MODEL | ALIKE_GPU_COUNT | ALIKE_SLOT, &part, NULL);
}

/* If not, its ports may not have been read. */
static bool is_judged(const struct node *node)
{
    return node->links.ports.count || (node->finished && node->gpus.count);
}

static void add_votes(struct fleet *fleet, const struct node *node)
{
    struct like_key key = key_of(fleet, node, NULL);
    poll_add_fact(&fleet->port_counts, &key, node, fact_of((double)node->links.ports.count));
    LIST_EACH(const struct rdma_port, port, node->links.ports) {
        key = key_of(fleet, node, port);
        poll_add(&fleet->active, &key, node, port->active ? "1" : "0");
        if (port->active)
            poll_add_fact(&fleet->rates, &key, node, port->rate_gbit_s);
        pcie_polls_add(&fleet->slots, &key, node, &port->pcie);
    }
}

static const char *nodes_word(const struct majority *like)
{
    return like->count == 1 ? "node" : "nodes";
}

static bool meets_profile(const struct contract *contract, const struct rdma_port *port)
{
    return port->active && fact_or(port->rate_gbit_s, INFINITY) >= fact_or(contract->nic_gbit_s, 0);
}

static int ports_meeting_profile(const struct node *node)
{
    int count = 0;
    LIST_EACH(const struct rdma_port, port, node->links.ports)
        count += meets_profile(node_contract(node), port);
    return count;
}

/* With the ports that the profile asks for, any others are the site's own business. */
static bool profile_is_met(const struct node *node)
{
    return fact_known(node_contract(node)->nics) &&
           ports_meeting_profile(node) >= node_contract(node)->nics.value;
}

static enum severity judge_link(const struct fleet *fleet, const struct node *node,
                                const struct rdma_port *port, const struct like_key *key,
                                char **evidence)
{
    const struct majority *like = poll_result(port->active ? &fleet->rates : &fleet->active, key);
    double rate = fact_or(port->rate_gbit_s, INFINITY);
    enum severity severity = majority_judge(like, port->active ? rate : 0);
    if (profile_is_met(node))
        return SEVERITY_NONE;
    if (port->active && !meets_profile(node_contract(node), port)) {
        text_set(evidence, "The port runs at %g Gb/s; the profile asks for %g.", rate,
                 node_contract(node)->nic_gbit_s.value);
        return SEVERITY_FAIL;
    }
    if (severity && port->active)
        text_set(evidence, "The port runs at %g Gb/s, and at %g on %zu like %s.", rate,
                 like->number, like->count, nodes_word(like));
    else if (severity)
        text_set(evidence, "The port is down (%s), and up on %zu like %s.",
                 text_or(port->state, "unknown"), like->count, nodes_word(like));
    return severity && fact_known(node_contract(node)->nics) ? SEVERITY_FAIL : severity;
}

static enum severity judge_errors(const struct node *node, const struct rdma_port *port,
                                  char **evidence)
{
    enum severity gravest = SEVERITY_NONE;
    LIST_EACH(const struct port_counter, counter, port->errors) {
        bool flapped = counter->grown > 0 && text_equal(counter->name, "link_downed");
        enum severity severity =
            flapped ? SEVERITY_FAIL : link_errors_severity(node, counter->grown);
        if (!severity)
            continue;
        gravest = severity_graver(gravest, severity);
        text_append(evidence, " ", "Its counter %s grew by %.0f during the run.",
                    text_or(counter->name, "of errors"), counter->grown);
    }
    return gravest;
}

static void judge_slot(const struct fleet *fleet, const struct node *node,
                       const struct rdma_port *port, const struct like_key *key)
{
    /* A card with two ports has one link. */
    if (port > node->links.ports.at && port->bus_id >> 3 == port[-1].bus_id >> 3)
        return;
    struct pcie_facts facts = {.link = &port->pcie, .polls = &fleet->slots, .slot = key};
    LIST_EACH(const struct node_path, path, node->links.paths)
        if (port->name && text_equal(path->carrier, port->name))
            fact_keep_highest(&facts.copy_gb_s, path->gb_s);
    struct finding *finding = pcie_judge(fleet->verdict, subject_port(node, port->name), &facts);
    if (finding)
        text_set(&finding->fix, "Reseat the NIC at %s, or its riser.",
                 pci_format(port->bus_id).text);
}

/* True if it made a finding that the port is down or slow. */
static bool judge_port(const struct fleet *fleet, const struct node *node,
                       const struct rdma_port *port)
{
    struct like_key key = key_of(fleet, node, port);
    char *evidence = NULL;
    enum severity link = judge_link(fleet, node, port, &key, &evidence);
    enum severity errors = judge_errors(node, port, &evidence);
    if (evidence)
        verdict_add_on(fleet->verdict, CAUSE_NIC_DOWN, subject_port(node, port->name), "%s",
                       evidence)
            ->severity = severity_graver(link, errors);
    judge_slot(fleet, node, port, &key);
    free(evidence);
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
static void judge_node(const struct fleet *fleet, const struct node *node)
{
    struct like_key key = key_of(fleet, node, NULL);
    const struct majority *like = poll_result(&fleet->port_counts, &key);
    enum severity missing = majority_judge(like, (double)node->links.ports.count);
    char *lesser = list_lesser_ports(node);
    if (fact_known(node_contract(node)->nics)) {
        verdict_add(fleet->verdict, CAUSE_NIC_DOWN, node, NULL,
                    "%d RDMA ports are up; the profile asks for %g%s%s.",
                    ports_meeting_profile(node), node_contract(node)->nics.value,
                    lesser ? ": " : "", text_or(lesser, ""));
    } else if (missing) {
        struct finding *finding =
            verdict_add(fleet->verdict, CAUSE_NIC_DOWN, node, NULL,
                        "There are %zu RDMA ports, and %g on %zu like %s.", node->links.ports.count,
                        like->number, like->count, nodes_word(like));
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

static void judge(const struct fleet *fleet, const struct node *node)
{
    bool named = false;
    list_unloaded(fleet->verdict, node);
    LIST_EACH(const struct rdma_port, port, node->links.ports)
        named |= judge_port(fleet, node, port);
    if (!named && !profile_is_met(node))
        judge_node(fleet, node);
}

void rules_rdma_ports(struct verdict *verdict)
{
    struct fleet fleet = {.verdict = verdict};
    LIST_EACH(const struct node, node, verdict->record->nodes)
        if (is_judged(node))
            add_votes(&fleet, node);
    LIST_EACH(const struct node, node, verdict->record->nodes)
        if (is_judged(node))
            judge(&fleet, node);
    poll_release(&fleet.port_counts);
    poll_release(&fleet.active);
    poll_release(&fleet.rates);
    pcie_polls_release(&fleet.slots);
}
