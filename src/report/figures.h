/* The table of figures: each metric over each group of like hardware. */
#pragma once

#include "diagnose/verdict.h"
#include "report/table.h"

/* Of more than `limit` figures, those out of bounds and the main ones are kept. */
struct table figures_table(const struct verdict *verdict, size_t limit);

bool figure_lower_is_better(const struct figure *figure);
