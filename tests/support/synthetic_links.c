#include "support/builder.h"

enum {
    DEEP_PARTNERS = 32
};
static const double PEER_GB_S = 370;

static void add_peers(struct builder *builder, struct node *node, const struct gpu *from)
{
    LIST_EACH(const struct gpu, to, node->gpus) {
        if (to == from)
            continue;
        struct peer_path *path = LIST_ADD(node->links.peers);
        path->from = xstrdup(from->uuid);
        path->to = xstrdup(to->uuid);
        path->gb_s = noisy(builder, PEER_GB_S);
        path->both_ways_gb_s = noisy(builder, 2 * PEER_GB_S);
        path->latency_us = noisy(builder, 2.5);
        path->alone = true;
        path->result = passed(0);
    }
}

static void add_port(const struct builder *builder, struct node *node, int slot)
{
    *LIST_ADD(node->links.ports) = (struct rdma_port){
        .name = xasprintf("mlx5_%d:1", slot),
        .bus_id = address(slot, 2),
        .link_layer = xstrdup("InfiniBand"),
        .state = xstrdup("ACTIVE, LinkUp"),
        .active = true,
        .rate_gbit_s = fact_of(400),
        .pcie = make_link(slot),
        .result = {.outcome = builder->plan.deep ? OUTCOME_PASSED : OUTCOME_NONE},
    };
}

static void add_path(struct builder *builder, struct node *node, int peer, const char *nic)
{
    struct node_path *path = LIST_ADD(node->links.paths);
    path->peer = host_name(peer);
    path->peer_index = peer;
    path->nic = xstrdup(nic);
    path->transport = TRANSPORT_RDMA;
    path->carrier = xstrdup(nic ? nic : "mlx5_0:1");
    path->alone = true;
    path->gb_s = noisy(builder, 48);
    path->latency_us = noisy(builder, 1.8);
    path->result = passed(0);
}

/* The partners are the nearest on both sides in a ring of the nodes. */
static void add_paths(struct builder *builder, struct node *node)
{
    int nodes = builder->plan.nodes, reach = builder->plan.deep ? DEEP_PARTNERS / 2 : 1;
    for (int step = 1; step <= reach && 2 * step <= nodes; step++) {
        int peers[] = {(builder->index + step) % nodes, (builder->index + nodes - step) % nodes};
        for (int side = 0; side < (peers[0] == peers[1] ? 1 : 2); side++) {
            add_path(builder, node, peers[side], NULL);
            for (size_t i = 0; builder->plan.deep && step == 1 && i < node->links.ports.count; i++)
                add_path(builder, node, peers[side], node->links.ports.at[i].name);
        }
    }
}

static void add_collectives(struct builder *builder, struct communicator *communicator, int ranks,
                            double bus_gb_s)
{
    static const double sizes[] = {1 << 12, 1 << 16, 1 << 20, 1 << 24, 1 << 28};
    communicator->ranks = ranks;
    for (int kind = 0; kind < COLLECTIVE_KIND_COUNT; kind++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            double time_us = noisy(builder, 20 + sizes[i] / bus_gb_s / 1e3).value;
            *LIST_ADD(communicator->collectives) =
                (struct collective){.kind = kind,
                                    .bytes = sizes[i],
                                    .time_us = time_us,
                                    .bus_gb_s = sizes[i] / time_us / 1e3};
        }
}

void builder_add_links(struct builder *builder, struct node *node)
{
    const struct synthetic *plan = &builder->plan;
    for (int slot = 0; slot < plan->gpus; slot++) {
        add_peers(builder, node, &node->gpus.at[slot]);
        add_port(builder, node, slot);
    }
    add_paths(builder, node);
    if (plan->deep && plan->gpus > 1)
        add_collectives(builder, &node->links.nccl_node, plan->gpus, 460);
    if (plan->deep && plan->nodes > 1)
        add_collectives(builder, &node->links.nccl_job, plan->nodes * plan->gpus,
                        48.0 * plan->gpus);
}
