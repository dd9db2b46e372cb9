#pragma once

#include "analysis/rules/verdict.h"

/* Why one GPU of a working node cannot be used: other users, its mode, or no code for it. */
void judge_usage(struct verdict *verdict, const struct node *node);
