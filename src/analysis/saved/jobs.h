/* Which saved nodes ran in one job: by its id, or for records of 0.1.0 by their dates. */
#pragma once

#include "analysis/saved/runs.h"

/* The node that holds the other end of the path in the same job; NULL if that left no record. */
const struct node *jobs_find_partner(const struct runs *runs, const struct node *node,
                                     const struct node_path *path);

/*
 * For each of the runs' nodes, a number below their count that it shares with all that were in a
 * job with it. The caller frees them.
 */
size_t *jobs_number(const struct runs *runs);

/* Sets the merged record's absent_nodes. */
void jobs_note_absent(struct record *record);
