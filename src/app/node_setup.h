/* Sets a node up from its ranks: who is here, what each sees, and which worker takes which GPU. */
#pragma once

#include "checks/node_run.h"

/* Fills in the node's system, ranks and GPUs, and gives each GPU its slot. */
void node_setup(struct node_run *run);
