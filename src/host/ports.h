/* RDMA ports as /sys shows them. It only reads, so it is safe beside running jobs. */
#pragma once

#include "model/links.h"

int ports_count_devices(void);

/* Adds the node's ports, and whether a module for GPUDirect RDMA is loaded. */
void ports_read(struct links *links);

/* Reads the same ports again: their state now, and how far their error counters have grown. */
void ports_refresh(struct links *links);

/* The CPUs nearest to the port, as in "0-15,32-47", or NULL. The caller frees it. */
char *port_cpus(const struct rdma_port *port);

/* The port's counter of bytes sent. */
struct fact port_sent_bytes(const struct rdma_port *port);

/*
 * One attribute of the port with that name ("mlx5_0:1"). Each is a query to the NIC's firmware, so
 * these serve callers that cannot wait for ports_read().
 */
bool port_is_active(const char *name);
struct fact port_rate_gbit_s(const char *name);
/* "InfiniBand", "Ethernet", another word, or NULL. The caller frees it. */
char *port_link_layer(const char *name);
