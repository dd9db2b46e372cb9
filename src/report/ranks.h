/* Which rank has which cores and GPU, and where simpler programs would land. */
#pragma once

#include "model/record.h"
#include "report/table.h"

struct table ranks_table(const struct record *record, bool with_landings);

/* Labelled rows for a program that picks no device, and for one that takes local rank % count. */
void ranks_add_landings(struct table *table, const struct record *record);
