#pragma once

#include "checks/node_run.h"

/* One round of the peer check: the next at each call. */
void peer_burn_round(struct node_run *run);
