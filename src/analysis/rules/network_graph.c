#include "analysis/rules/network_graph.h"

#include <stdlib.h>

#include "base/text.h"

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

/* Under each host name: its node's end, and for a name that several have, theirs by job place. */
static void add_to_directory(json_t *directory, const struct node *node, size_t end)
{
    const char *host = text_or(node->host, "");
    char *place = xasprintf("%s\n%d", host, node->links.index);
    json_object_set_new_nocheck(directory, place, json_integer((json_int_t)end));
    json_object_set_new_nocheck(directory, host,
                                json_object_get(directory, host) ? json_null()
                                                                 : json_integer((json_int_t)end));
    free(place);
}

static const struct network_end *find_peer(const struct network_graph *graph,
                                           const json_t *directory, const struct node_path *path)
{
    const json_t *entry = json_object_get(directory, text_or(path->peer, ""));
    if (json_is_null(entry)) {
        char *place = xasprintf("%s\n%d", text_or(path->peer, ""), path->peer_index);
        entry = json_object_get(directory, place);
        free(place);
    }
    return entry ? &graph->ends.at[json_integer_value(entry)] : NULL;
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

static void add_edges(struct network_graph *graph, const json_t *directory,
                      const struct network_end *own)
{
    LIST_EACH(const struct node_path, path, own->node->links.paths) {
        const struct network_end *from = end_for(own, path);
        const struct network_end *to = end_for(find_peer(graph, directory, path), path);
        /* A path that a lost partner cut short keeps what was measured before. */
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
    json_t *directory = json_object();
    LIST_EACH(const struct node, node, record->nodes) {
        add_to_directory(directory, node, graph.ends.count);
        add_ends(&graph, node);
    }
    LIST_EACH(const struct network_end, end, graph.ends)
        if (!end->pinned)
            add_edges(&graph, directory, end);
    json_decref(directory);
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
    return end->pinned && end->port->gpu ? node_find_gpu(end->node, end->port->gpu) : NULL;
}
