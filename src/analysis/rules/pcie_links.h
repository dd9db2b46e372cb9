/* The rule for a PCIe link, which rdma_ports.c also applies to NICs. */
#pragma once

#include "analysis/engine/cards.h"
#include "analysis/engine/majority.h"

/* The widths and generations of like slots. All zeros is empty. */
struct pcie_polls {
    struct poll widths, generations;
};

void pcie_polls_add(struct pcie_polls *polls, const struct like_key *slot, const struct node *node,
                    const struct pcie_link *link);
void pcie_polls_release(struct pcie_polls *polls);

struct pcie_facts {
    const struct pcie_link *link;
    const struct pcie_polls *polls;
    const struct like_key *slot;
    struct fact profile_width, profile_generation;
    struct fact copy_gb_s; /* the best transfer over it, if one was timed */
};

/* Adds pcie-degraded on the card or port if its link or a hop above it is; else gives NULL. */
struct finding *pcie_judge(struct verdict *verdict, struct subject on,
                           const struct pcie_facts *facts);
