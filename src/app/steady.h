/* Measures the GPUs' figures again, so that a passing disturbance names no part. */
#pragma once

#include "analysis/saved/expectations.h"
#include "checks/node_run.h"

/* After the timed checks. On rank 0, `expectations` may not be in the node's record yet. */
void steady_figures(struct node_run *run, const struct expectations *expectations);
