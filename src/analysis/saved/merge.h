/*
 * Many saved runs become one record, with one node for each machine. Its history holds the faults
 * of all its runs. Its results are, for each check, those of the latest run that asked the most.
 */
#pragma once

#include "analysis/saved/expectations.h"
#include "analysis/saved/runs.h"

/*
 * Empties the archive's records. What could not be read is listed in the result. A node that has
 * nothing to be merged with keeps its results as they are, and gets no events.
 */
struct record merge_archive(struct archive *archive, const struct expectations *expectations);

/* The same, but every node gets its events. */
struct record merge_histories(struct archive *archive);

/* The rest is what merge.c shares with merge_gpus.c and merge_links.c. */

/* One saved result of a check. */
struct attempt {
    struct node *node;
    struct gpu *gpu;            /* NULL for a check of the node */
    const struct past_run *run; /* NULL if there is no attempt */
    enum outcome outcome;
};

/* One machine, while its nodes are taken apart. */
struct merging {
    const struct machine *machine;
    struct history log;
    struct attempt shown[CHECK_COUNT]; /* of the node's own checks */
};

/* Replaces *best if that node or GPU has a result that is more worth showing. */
void attempt_consider(struct attempt *best, const struct history *log, struct node *node,
                      struct gpu *gpu, enum check_id check);

/* Sets *to, which may be the attempt's own result. */
void attempt_show(const struct attempt *attempt, enum check_id check, struct result *to);

/* Releases *to and makes it a deep copy, unless the two are one. */
void copy_over(const struct schema *schema, const void *from, void *to);

/*
 * Drops what other nodes' faults left in a node's results, in each job that is no longer shown
 * whole. `mergings` has an entry for each machine, and `jobs` is from jobs_number().
 */
void merge_drop_stale_paths(const struct runs *runs, const struct merging *mergings,
                            const size_t *jobs);

/* Both put their results into `merged`, which is one of the machine's nodes. The GPUs go first. */
void merge_gpus(struct merging *merging, struct node *merged);
void merge_links(const struct merging *merging, struct node *merged);

/* Once the requests are merged: a retest of one GPU leaves no gap on the others. */
void merge_excuse_other_gpus(const struct history *log, struct node *merged);
