/* GPUs and hosts as every format spells them. */
#pragma once

#include "base/words.h"
#include "model/record.h"

/* Its place in PCI order among the node's GPUs; -1 if it is not among them. */
int gpu_number(const struct node *node, pci_address bus_id);

/* "GPU 3", or with the address where there is no number. */
struct words address_words(const struct node *node, pci_address bus_id);

/* The same, and for a slice "GPU 3 MIG-1a2b3c4d". */
struct words gpu_words(const struct node *node, const struct gpu *gpu);

/* "H100 80GB HBM3" for "NVIDIA H100 80GB HBM3". */
const char *model_name(const char *name);

const char *host_of(const struct node *node);
