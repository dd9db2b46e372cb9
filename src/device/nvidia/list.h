#pragma once

#include "model/record.h"

/*
 * Puts the GPUs and MIG slices that NVML shows into node->other_gpus, in PCI order, with their
 * addresses, UUIDs, names and numbers alone. It runs in this process, under no deadline.
 */
int state_list_gpus(struct node *node, struct error *error);
