/* The parts of one merged node. Each fills in what merge.c has left empty. */
#pragma once

#include "analysis/saved/reruns.h"

/* Every GPU of every run, in the order of UUIDs, so that results follow a GPU that was moved. */
typedef LIST(struct part_in_run) part_list;

part_list merge_index_gpus(const struct runs *runs);

/* Whether another run, of any node, has one of this run's GPUs. */
bool merge_seen_elsewhere(const part_list *index, const struct node *run);

void merge_gpus(const struct run_verdicts *verdicts, const part_list *index,
                const struct machine *machine, struct node *merged);

/* The node's own checks, its ports and its paths. The GPUs must have been merged. */
void merge_links(const struct run_verdicts *verdicts, const struct machine *machine,
                 struct node *merged);

/* Releases *to and makes it a deep copy. */
void copy_over(const struct schema *schema, const void *from, void *to);
