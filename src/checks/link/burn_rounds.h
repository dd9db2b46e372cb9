/* What the link checks add to a burn. */
#pragma once

#include "checks/node_run.h"

/*
 * A short round of verified traffic between two slices of --burn. Nodes reach it at different
 * moments and a different number of times; `last` is set on each node's final call.
 */
void network_burn_round(struct node_run *run, bool last);

/* The same among the node's own GPUs: the next round of the peer check at each call. */
void peer_burn_round(struct node_run *run);
