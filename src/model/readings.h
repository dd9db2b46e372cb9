/* Brings what the monitor's readers have read into the node's record. */
#pragma once

#include "model/record.h"

void merge_system(struct system *system, const struct system *found);

/* Replaces the GPU's state, or adds the GPU to node->other_gpus, in PCI order. */
void merge_gpu(struct node *node, const struct gpu *read);

/* Adds to the state check of the GPU at that address, or of each of its slices. */
void merge_state_result(struct node *node, pci_address bus_id, const struct result *result);
