/*
 * The families of rules, in the order in which they run. One cause gives one finding: a family
 * holds back where an earlier one has named the cause of what it sees.
 */
#pragma once

#include "analysis/rules/verdict.h"

/* Nodes and ranks that did not report or finish; two nodes of one name. */
void rules_missing_nodes(struct verdict *verdict);
/* No GPU, or CUDA cannot start or open one: the driver, limits, other users. */
void rules_driver(struct verdict *verdict);
/* Missing GPUs. */
void rules_gpu_count(struct verdict *verdict);
/* Visibility, grants and binding. */
void rules_job_launch(struct verdict *verdict);
/* What NVML and /sys say: lost GPUs, ECC, Xids, throttling, power, PCIe, drift. */
void rules_gpu_state(struct verdict *verdict);
/* Hangs, crashes, failed allocations and wrong data. */
void rules_results(struct verdict *verdict);
/* Each GPU against like GPUs, physics and the profile. */
void rules_gpu_speed(struct verdict *verdict);
/* NVLinks, peer copies, NICs, the network and collectives. */
void rules_links(struct verdict *verdict);
/* The rest of the profile, and the baseline. */
void rules_expectations(struct verdict *verdict);
/* Counts outcomes, and sees to it that nothing failed or was left out without a word. */
void rules_coverage(struct verdict *verdict);

/* The parts of rules_links(), in the order in which they run. */
void rules_nvlinks(struct verdict *verdict);
void rules_peer_copies(struct verdict *verdict);
void rules_rdma_ports(struct verdict *verdict);
/* What the libraries make of the hardware: TCP, GPUDirect, GPU-aware MPI. */
void rules_transports(struct verdict *verdict);
void rules_node_transfers(struct verdict *verdict);
void rules_collectives(struct verdict *verdict);

/* For a counter of link errors that grew this much in the node's run. Healthy links make a few. */
enum severity link_errors_severity(const struct node *node, double grown);

/* Whether other jobs may load the node's PCIe links and ports. */
bool node_is_shared(const struct node *node);

/* Whether verdict_find() gives a finding that warns or fails. */
bool cause_alarms(const struct verdict *verdict, enum cause_id cause, const struct node *node,
                  const struct gpu *gpu);

/* Whether a finding that warns or fails names this port; with NULL, any port of the node. */
bool port_blamed(const struct verdict *verdict, const struct node *node, const char *port);
