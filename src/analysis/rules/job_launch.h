/* The parts of rules_job_launch(). */
#pragma once

#include "analysis/rules/verdict.h"
#include "base/bitset.h"

/* Which GPUs the ranks can reach, and how they share them. */
void judge_visibility(struct verdict *verdict, const struct node *node);

/* Slurm was asked for the closest GPUs, and on every node it chose worse than it could have. */
bool binding_blames_gres(const struct record *record);

/* The ranks' CPUs. */
void judge_binding(struct verdict *verdict, const struct node *node, bool blame_gres);

/* Whether the node's ranks are there to be judged. */
bool launch_is_judged(const struct node *node);

/* A launch that was right for the whole node is not at fault when a GPU has gone. */
bool node_lacks_gpu(const struct verdict *verdict, const struct node *node);

/* "Local rank 2" or "Local ranks 0-3". The caller frees it. */
char *name_local_ranks(const struct bitset *local_ranks);

/* The tested GPU or slice that the rank mapped itself to, or NULL. */
const struct gpu *gpu_of_rank(const struct node *node, const struct rank *rank);

/* Its place among the node's GPUs in PCI order, as nvidia-smi and Slurm count. */
int pci_position(const struct node *node, pci_address bus_id);
