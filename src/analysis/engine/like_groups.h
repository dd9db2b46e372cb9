#pragma once

/* The standard that each group of like parts sets for its members. */

#include "analysis/engine/verdict.h"

/* Sets each group's median, scatter and confirmed best, and the verdict's baseline scatter. */
void like_groups_summarise(struct verdict *verdict);
