/* Judges saved runs into their histories: what each run tested, and an event for each fault. */
#pragma once

#include "analysis/engine/verdict.h"
#include "analysis/saved/runs.h"

/*
 * Judges the nodes that `wanted` marks, unless an earlier merge has. A figure is slow only beside
 * others, so all the nodes are diagnosed together.
 */
void events_judge(struct runs *runs, const bool *wanted);

/* Adds the finding to the list, as an event of the run that began then. */
struct event *events_add(event_list *events, const struct finding *finding, double started);
