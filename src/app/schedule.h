#pragma once

#include "analysis/saved/expectations.h"
#include "checks/node_run.h"

/* Runs every wanted check on the node, in order. */
void schedule_run(struct node_run *run, const struct expectations *expectations);
