/* Repairs that were recorded among the saved runs, and the faults that they cover. */
#pragma once

#include "model/record.h"

/* Adds a copy, unless the list has that repair. The list stays in the order of dates. */
void repairs_add(repair_list *repairs, const struct repair *repair);

/* Lists in the repair the runs that it comes after. `record` must be merged with its histories. */
void repair_list_runs(struct repair *repair, const struct record *record);

/* Whether the event, which is in that node's history, is on the repaired part and came before. */
bool repair_covers(const struct repair *repair, const struct node *node, const struct event *event);

/* Whether that run, which is in the history, was made after the repair. */
bool repair_precedes(const struct repair *repair, const struct history *history,
                     const struct past_run *run);

/* The date of the first repair that the run came before though it is dated after; or 0. */
double repairs_find_date(const repair_list *repairs, const struct past_run *run);
