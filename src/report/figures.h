/* The table of figures: each metric over each group of like hardware. */
#pragma once

#include "diagnose/verdict.h"
#include "report/table.h"

/*
 * A flag for each figure: up to `limit` that are out of bounds and as many main ones, then others
 * until there are `limit` in all. The caller frees it.
 */
bool *figures_choose(const struct verdict *verdict, size_t limit);

struct table figures_table(const struct verdict *verdict, size_t limit);

bool figure_lower_is_better(const struct figure *figure);
