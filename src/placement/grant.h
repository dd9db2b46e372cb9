/* What the scheduler granted this job on this node. */
#pragma once

#include "host/machine.h"
#include "placement/visible.h"

/*
 * Indexes into node->other_gpus, as far as the variables of node->ranks tell them. Where nobody
 * gives out GPUs, all of them.
 */
struct bitset grant_gpus(const struct node *node);

/* The same in PCI order. */
gpu_order grant_list_gpus(const struct node *node);

/*
 * The CPUs of the cgroup; where the job holds fewer and no cgroup says which, those that Slurm
 * bound its tasks to. `bound` has the bindings that the caller knows of.
 */
struct bitset grant_cpus(const struct machine *machine, const struct bitset *bound);

/* How many cores the job holds: those of the granted CPUs, or more if Slurm says so. */
int grant_core_count(const struct machine *machine, const struct bitset *granted);
