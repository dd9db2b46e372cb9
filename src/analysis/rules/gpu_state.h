/* The parts of rules_gpu_state(). */
#pragma once

#include "analysis/rules/cards.h"

/* Lost and hung GPUs, ECC, remapped rows, Xids, and the driver's call for a reset. */
void judge_errors(struct verdict *verdict, const struct node *node, const struct gpu *gpu);

/* Driver, VBIOS, ECC mode and MIG mode, against like nodes. */
void judge_drift(struct verdict *verdict, const card_list *cards);
