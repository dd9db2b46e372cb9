/* RDMA ports as /sys shows them. It only reads, so it is safe beside running jobs. */
#pragma once

#include "model/links.h"

/* Adds the node's ports, and whether a module for GPUDirect RDMA is loaded. */
void ports_read(struct links *links);

/* Reads the same ports again: their state now, and how far their error counters have grown. */
void ports_refresh(struct links *links);

/* The CPUs nearest to the port, as in "0-15,32-47", or NULL. The caller frees it. */
char *port_cpus(const struct rdma_port *port);

/* The port's counter of bytes sent. */
struct fact port_sent_bytes(const struct rdma_port *port);
