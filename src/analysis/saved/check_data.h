/*
 * Each check's result comes with figures and readings. A merge that takes the result from one run
 * takes these from the same run.
 */
#pragma once

#include "analysis/saved/reruns.h"

/* Releases *to and makes it a deep copy. */
void copy_over(const struct schema *schema, const void *from, void *to);

/* Both copy only what that check measured. */
void check_data_copy_gpu(const struct gpu *from, enum check_id check, struct gpu *to);
void check_data_copy_links(const struct links *from, enum check_id check, struct links *to);

/* Adds the run to the node's history, unless it is there. */
void history_add_run(struct node *merged, struct past_run origin);

/* The links as they were when the node's result was measured. */
const struct links *links_of_part(struct part_in_run from);

/* Keeps the attempt and its data in history.shelved (model/shelved.h), without counts of runs. */
struct shelved *shelve_attempt(const struct attempt *attempt, enum check_id check,
                               struct node *merged);

/* Does that for each open attempt except the one that is shown. */
void shelve_hidden_attempts(const struct merged_check *check_result, enum check_id check,
                            struct node *merged);
