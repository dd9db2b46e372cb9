/*
 * The families of rules, in the order in which they run. One cause gives one finding: a family
 * holds back where an earlier one has named the cause of what it sees.
 */
#pragma once

#include "analysis/rules/verdict.h"

/* Nodes and ranks that did not report or finish; two nodes of one name. */
void rules_presence(struct verdict *verdict);
/* No GPU, or CUDA cannot start or open one: the driver, limits, other users. */
void rules_driver(struct verdict *verdict);
/* Missing GPUs. */
void rules_census(struct verdict *verdict);
/* Visibility, grants and binding. */
void rules_launch(struct verdict *verdict);
/* What NVML and /sys say: lost GPUs, ECC, Xids, throttling, power, PCIe, drift. */
void rules_state(struct verdict *verdict);
/* Hangs, crashes, failed allocations and wrong data. */
void rules_results(struct verdict *verdict);
/* Each GPU against like GPUs, physics and the profile. */
void rules_speed(struct verdict *verdict);
/* NVLinks, peer copies, NICs, the network and collectives. */
void rules_links(struct verdict *verdict);
/* The rest of the profile, and the baseline. */
void rules_expectations(struct verdict *verdict);
/* Counts outcomes, and sees to it that nothing failed or was left out without a word. */
void rules_coverage(struct verdict *verdict);
