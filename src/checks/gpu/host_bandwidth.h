#pragma once

#include "checks/node_run.h"

/* Times a copy from the memory of each rank that is far from its GPU, to show what that costs. */
void far_copies_measure(struct node_run *run);
