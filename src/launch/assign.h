#pragma once

#include "record/record.h"

/*
 * Maps each rank to its GPU, and gives each granted GPU to one rank for testing.
 *
 * On entry node->other_gpus has what NVML showed (perhaps nothing), and each rank its view (perhaps
 * a failure; then its variables tell what it would see). The GPUs that some rank can reach and that
 * were granted move to node->gpus, in PCI order. Sets their local_rank and locality, each rank's
 * gpu, and node->launch.whole_node.
 */
void assign_gpus(struct node *node);
