/* Which rank has which cores and GPU, and which GPU a simpler program would use. */
#pragma once

#include "model/record.h"
#include "report/table.h"

struct table ranks_table(const struct record *record, bool with_landings);

/* Labelled rows for a program that picks no device, and for one that takes local rank % count. */
void ranks_add_landings(struct table *table, const struct record *record);
