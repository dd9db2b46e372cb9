/* The rule for a PCIe link, which rdma_ports.c also applies to NICs. */
#pragma once

#include "analysis/engine/cards.h"
#include "analysis/engine/groups.h"

/* What a link carries one way, in GB/s, before packet overhead; 0 if that is not known. */
double pcie_gb_s(struct fact generation, struct fact width);

/* Counts a link among those of like slots. The key `slot` is equal on like nodes. */
void pcie_add_slot(struct groups *slots, const char *slot, const struct pcie_link *link);

struct pcie_facts {
    const struct pcie_link *link;
    struct groups *slots;
    const char *slot;
    struct fact profile_width, profile_generation;
    struct fact copy_gb_s; /* the best transfer over it, if one was timed */
};

/* Adds pcie-degraded if the link or a hop above it is; else gives NULL. `gpu` is NULL for a NIC. */
struct finding *pcie_judge(struct verdict *verdict, const struct node *node, const struct gpu *gpu,
                           const struct pcie_facts *facts);
