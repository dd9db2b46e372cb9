/*
 * Before a burn, the nccl check keeps its communicator across the job. An all-reduce on that loads
 * every port that NCCL uses, where MPI loads one or two.
 */
#pragma once

#include "checks/link/phase.h"

/* For a meeting of the burn: this node's card, the chair's part, and each member's. */
json_t *nccl_burn_card(void);
void nccl_burn_chair(struct meeting *meeting);
json_t *nccl_burn_serve(const json_t *order);

/* Closes the communicator, if it is still open. */
void nccl_burn_end(void);
