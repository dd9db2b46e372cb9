/* With a result go the figures and the readings that were taken for it, and its run. */
#pragma once

#include "analysis/saved/attempts.h"

void belongings_of_gpu(const struct gpu *from, enum check_id check, struct gpu *to);
void belongings_of_node(const struct links *from, enum check_id check, struct links *to);

/* Adds the run to the node's history, unless it is there. */
void belongings_note_origin(struct node *merged, struct past_run origin);

/* The links that the node's result was measured with. */
const struct links *belongings_links(struct sighting from);

/* Puts the attempt on the node's shelf, with its belongings and without counts of runs. */
struct shelved *belongings_shelve(const struct attempt *attempt, enum check_id check,
                                  struct node *merged);

/* Shelves each open attempt but the one that stands. */
void belongings_shelve_hidden(const struct standing *standing, enum check_id check,
                              struct node *merged);
