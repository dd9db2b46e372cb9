#pragma once

#include "checks/node_run.h"

/* One round of the network check, with the next of this node's neighbours. */
void network_burn_round(struct node_run *run, bool last);
