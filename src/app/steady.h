/* Measures the GPUs' figures again, so that a passing disturbance names no part. */
#pragma once

#include "analysis/saved/expectations.h"
#include "checks/node_run.h"

/* After the timed checks. `expectations` count as far as this rank has loaded them. */
void steady_figures(struct node_run *run, const struct expectations *expectations);
