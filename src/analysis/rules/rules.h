/* The rules that diagnose() runs, and how they add to the verdict. */
#pragma once

#include "analysis/engine/verdict.h"

/*
 * Each is in the file of its name, and they run in this order. One cause should give one finding,
 * so a rule stays silent where an earlier one has already named the cause of what it sees.
 */
typedef void rule_function(struct verdict *verdict);

/* Nodes and ranks that did not report or finish; two nodes of one name. */
rule_function rules_missing_nodes;
/* Why CUDA cannot start on a node. */
rule_function rules_driver;
/* Why one GPU cannot be opened: other users, its compute mode, or no code for it. */
rule_function rules_gpu_usage;
/* Missing GPUs. */
rule_function rules_gpu_count;
/* How the job was started; with visibility.c and binding.c. */
rule_function rules_job_launch;
/* Lost GPUs, ECC errors, remapped rows and Xids. */
rule_function rules_gpu_errors;
/* Throttling and power limits. */
rule_function rules_gpu_power;
/* The GPUs' PCIe links. */
rule_function rules_pcie_links;
/* Driver, VBIOS, ECC mode and MIG mode, against like nodes. */
rule_function rules_drift;
/* Hangs, crashes and failed allocations. */
rule_function rules_failed_calls;
/* Wrong data within one GPU. */
rule_function rules_wrong_data;
/* Each GPU against like GPUs, physics and the profile. */
rule_function rules_gpu_speed;
/* NVLinks that are down or count errors. */
rule_function rules_nvlinks;
/* Copies between a node's GPUs. */
rule_function rules_peer_copies;
/* RDMA ports, and their NICs' PCIe links. */
rule_function rules_rdma_ports;
/* What the libraries make of the hardware: TCP, GPUDirect, GPU-aware MPI. */
rule_function rules_transports;
/* Transfers between nodes. */
rule_function rules_node_transfers;
/* NCCL collectives. */
rule_function rules_collectives;
/* Each GPU against itself in the baseline. */
rule_function rules_regressions;
/* What merged runs add: counts of failed runs, and GPUs that were replaced or removed. */
rule_function rules_history;
/* The profile's models and versions. */
rule_function rules_profile_versions;
/* Counts the outcomes, and reports whatever failed or was left out with no finding. */
rule_function rules_coverage;

/* Severity, drains and fix start as the cause's own; the rule may change them. */
struct finding *verdict_add(struct verdict *verdict, enum cause_id cause, const struct node *node,
                            const struct gpu *gpu, const char *evidence, ...) PRINTF_LIKE(5, 6);

void verdict_add_gap(struct verdict *verdict, const struct node *node, const struct gpu *gpu,
                     const char *reason, ...) PRINTF_LIKE(4, 5);

/* Adds to the "Not tested" line, unless it is there already. */
void verdict_add_untested(struct verdict *verdict, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether verdict_find() gives a finding that warns or fails. */
bool cause_alarms(const struct verdict *verdict, enum cause_id cause, const struct node *node,
                  const struct gpu *gpu);

/* The gravest finding so far that explains this kind of slowness on the GPU. In gpu_speed.c. */
enum severity speed_explained(const struct verdict *verdict, const struct node *node,
                              const struct gpu *gpu, enum cause_id slowness);

/* Whether an option, the profile, Slurm or the node itself says that it has GPUs. In gpu_count.c.
 */
bool node_expects_gpus(const struct node *node);
