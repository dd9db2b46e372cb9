/* Many saved runs become one record, with one node for each machine. */
#pragma once

#include "analysis/saved/archive.h"
#include "analysis/saved/expectations.h"
#include "analysis/saved/reruns.h"

/* Empties the archive's records. What could not be read is listed in the result. */
struct record merge_archive(struct archive *archive, const struct expectations *expectations);

/* The rest is what merge.c asks of merge_gpus.c and merge_links.c. */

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
