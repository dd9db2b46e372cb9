/* With a result go the figures and the readings that were taken for it, and its run. */
#pragma once

#include "analysis/saved/reruns.h"

/* Releases *to and makes it a deep copy. */
void copy_over(const struct schema *schema, const void *from, void *to);

void check_data_copy_gpu(const struct gpu *from, enum check_id check, struct gpu *to);
void check_data_copy_links(const struct links *from, enum check_id check, struct links *to);

/* Adds the run to the node's history, unless it is there. */
void history_add_run(struct node *merged, struct past_run origin);

/* The links that the node's result was measured with. */
const struct links *links_of_part(struct part_in_run from);

/* Puts the attempt on the node's shelf, with its belongings and without counts of runs. */
struct shelved *shelve_attempt(const struct attempt *attempt, enum check_id check,
                               struct node *merged);

/* Shelves each open attempt but the one that stands. */
void shelve_hidden_attempts(const struct merged_check *check_result, enum check_id check,
                            struct node *merged);
