/* The verdict, told apart for each node and GPU. */
#pragma once

#include "analysis/rules/verdict.h"

/* With a NULL GPU, of the node with all that is in it. */
enum verdict_kind verdict_status(const struct verdict *verdict, const struct node *node,
                                 const struct gpu *gpu);

/* Of what concerns none of the granted GPUs: drivers, launch, NICs, a missing GPU. */
enum verdict_kind verdict_status_of_rest(const struct verdict *verdict, const struct node *node);

/* The GPU if it was granted to the run, else NULL: what concerns others is the node's. */
const struct gpu *if_granted(const struct node *node, const struct gpu *gpu);
