/* What the parts of synthetic_record() share. */
#pragma once

#include <math.h>
#include <stdlib.h>

#include "support/synthetic.h"

struct builder {
    struct synthetic plan;
    unsigned short random[3];
    int index; /* of the node */
};

static inline struct fact noisy(struct builder *builder, double usual)
{
    double radius = sqrt(-2 * log(1 - erand48(builder->random)));
    double normal = radius * cos(2 * M_PI * erand48(builder->random));
    return fact_of(round(usual * (1 + builder->plan.noise * normal) * 1000) / 1000);
}

static inline char *host_name(int index)
{
    return xasprintf("n%05d", index + 1);
}

static inline struct result passed(double seconds)
{
    return (struct result){.outcome = OUTCOME_PASSED, .seconds = seconds};
}

/* Of a slot's GPU, or of a neighbour on the same switch. */
static inline pci_address address(int slot, int offset)
{
    return pci_make(slot / 8, 0x18 + 0x1c * (slot % 8) + offset, 0, 0);
}

static inline struct pcie_link make_link(int slot)
{
    struct fact generation = fact_of(5), width = fact_of(16);
    struct pcie_link link = {.generation = generation,
                             .width = width,
                             .max_generation = generation,
                             .max_width = width,
                             .card_generation = generation,
                             .card_width = width,
                             .awake = true};
    *LIST_ADD(link.hops) = (struct pcie_hop){.bus_id = address(slot, -2),
                                             .generation = generation,
                                             .width = width,
                                             .max_generation = generation,
                                             .max_width = width};
    return link;
}

/* The node's GPUs must be there already. */
void builder_add_links(struct builder *builder, struct node *node);
