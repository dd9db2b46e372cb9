#include "record/links.h"

static const struct field peer_path_fields[] = {
    FIELD(struct peer_path, from, "The sending GPU's UUID"),
    FIELD(struct peer_path, to, "The receiving GPU's UUID"),
    FIELD(struct peer_path, gb_s, "One way"),
    FIELD(struct peer_path, both_ways_gb_s, "Both directions at once, summed"),
    FIELD(struct peer_path, latency_us, "Of a small copy"),
    FIELD_STRUCT(struct peer_path, result, result_layout, "How the copies ended"),
};
const struct layout peer_path_layout = LAYOUT(peer_path, peer_path_fields);

static const struct field node_path_fields[] = {
    FIELD(struct node_path, peer, "The other host"),
    FIELD(struct node_path, nic, "The local RDMA port, if the traffic was pinned to one"),
    FIELD(struct node_path, gb_s, "From this node to the other"),
    FIELD(struct node_path, latency_us, "Half a round trip"),
    FIELD_STRUCT(struct node_path, result, result_layout, "How the transfers ended"),
};
const struct layout node_path_layout = LAYOUT(node_path, node_path_fields);

static const struct field rdma_port_fields[] = {
    FIELD(struct rdma_port, name, "Device and port, as in mlx5_0:1"),
    FIELD(struct rdma_port, bus_id, "The NIC's PCI address"),
    FIELD_SPARSE(struct rdma_port, active, "The port is up"),
    FIELD(struct rdma_port, rate_gbit_s, "Its rate"),
    FIELD_STRUCT(struct rdma_port, result, result_layout, "How its test ended"),
};
const struct layout rdma_port_layout = LAYOUT(rdma_port, rdma_port_fields);

static const struct field links_fields[] = {
    FIELD(struct links, mpi_library, "The MPI library's own description"),
    FIELD_LIST(struct links, peers, peer_path_layout, "Every ordered pair of the node's GPUs"),
    FIELD_LIST(struct links, paths, node_path_layout, "To other nodes"),
    FIELD_LIST(struct links, ports, rdma_port_layout, "The node's RDMA ports"),
};
const struct layout links_layout = LAYOUT(links, links_fields);
