/* What the driver's files and the stand-in NVML agree on. */
#pragma once

#include "model/model.h"

enum {
    LATE_NEIGHBOUR_PID = 4200000,
    PREDECESSOR_PID = 4199998,
    FIRST_GPU_NUMA_NODE = 2,
};

/* Writes a device, and the bridges above it, into /sys. `driver` may be NULL. */
void pci_tree_add(const struct sim_node *node, const struct sim_pci *pci, const char *driver);
