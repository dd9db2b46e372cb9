#pragma once

#include "checks/node_run.h"

/* Runs every wanted check on the node, in order. */
void schedule_run(struct node_run *run);
