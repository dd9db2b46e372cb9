/* The part of rules_results() that reads mismatches. */
#pragma once

#include "analysis/rules/verdict.h"

/* Adds wrong-device, and memory-corrupt or wrong-result. */
void judge_wrong_data(struct verdict *verdict, const struct node *node, const struct gpu *gpu);
