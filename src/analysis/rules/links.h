/* The parts of rules_links(), in the order in which they run. */
#pragma once

#include "analysis/rules/verdict.h"

void rules_nvlinks(struct verdict *verdict);
void rules_peers(struct verdict *verdict);
void rules_ports(struct verdict *verdict);
/* What the libraries make of the hardware: TCP, GPUDirect, GPU-aware MPI. */
void rules_transports(struct verdict *verdict);
void rules_network(struct verdict *verdict);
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
