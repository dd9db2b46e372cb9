#pragma once

#include "model/record.h"

/* Whether an option, the profile, Slurm, an earlier check or the node itself says it has GPUs. */
bool node_expects_gpus(const struct node *node);

/* It was set aside for a virtual machine. */
bool bus_gpu_passed_through(const struct bus_gpu *gpu);
