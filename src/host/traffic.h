/* Which way traffic went, by the byte counters of the RDMA ports and of the kernel's IP stack. */
#pragma once

#include "model/links.h"

struct meter {
    const struct links *links;
    struct fact *ports;
    struct fact ip;
};

struct meter meter_start(const struct links *links);

/* The port that has sent the most so far, or NULL if none has sent anything. */
const struct rdma_port *meter_busiest_port(const struct meter *meter);

/* Sets the path's transport and carrier, given how much was sent on it. Releases the meter. */
void meter_stop(struct meter *meter, double sent_bytes, struct node_path *path);
