#pragma once

/* The verdict's table of figures. */

#include "analysis/engine/verdict.h"

/* One figure for each metric and name of a like group, in the order of the metrics. */
void figures_gather(struct verdict *verdict);
