/*
 * Which checks went badly in which run. A record holds no judgement, and a figure is slow only
 * beside others, so all the runs are diagnosed together as if each were a node of its own.
 */
#pragma once

#include "analysis/engine/verdict.h"
#include "analysis/saved/runs.h"

struct run_verdicts;

struct run_verdicts *run_verdicts_create(const struct runs *runs);
void run_verdicts_destroy(struct run_verdicts *verdicts);

/* Of one GPU in one run; with a NULL GPU, of the node's own checks and its ports' state. */
enum severity run_check_severity(const struct run_verdicts *verdicts, const struct node *run,
                                 const struct gpu *gpu, enum check_id check);

/* Whether the run has a failure that is the node's as a whole, such as a broken driver. */
bool run_node_failed(const struct run_verdicts *verdicts, const struct node *run);

/* The run at the other end of a path, or NULL. */
const struct node *run_partner(const struct run_verdicts *verdicts, const struct node *run,
                               const struct node_path *path);

/* Whether traffic of that check was slow or wrong through this node's own fault. */
bool run_blamed_for_traffic(const struct run_verdicts *verdicts, const struct node *run,
                            enum check_id check);

/* Whether either of the two has a finding on the link between them. */
bool run_link_blamed(const struct run_verdicts *verdicts, const struct node *run,
                     const struct node *partner);

const struct machine *run_machine(const struct run_verdicts *verdicts, const struct node *run);
