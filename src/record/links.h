/* Paths between GPUs and between nodes. The fields' meanings are in links.c. */
#pragma once

#include "record/result.h"

struct peer_path {
    char *from;
    char *to;
    struct fact gb_s;
    struct fact both_ways_gb_s;
    struct fact latency_us;
    struct result result;
};

struct node_path {
    char *peer;
    char *nic;
    struct fact gb_s;
    struct fact latency_us;
    struct result result;
};

struct rdma_port {
    char *name;
    pci_address bus_id;
    bool active;
    struct fact rate_gbit_s;
    struct result result;
};

struct links {
    char *mpi_library;
    LIST(struct peer_path) peers;
    LIST(struct node_path) paths;
    LIST(struct rdma_port) ports;
};

extern const struct layout peer_path_layout, node_path_layout, rdma_port_layout, links_layout;
