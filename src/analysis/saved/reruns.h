/* Of all the times that one check was made on one GPU or node, the one that stands. */
#pragma once

#include "analysis/saved/run_verdicts.h"
#include "model/shelved.h"

/* A GPU in one run; with a NULL GPU, the node itself. */
struct part_in_run {
    const struct node *run;
    const struct gpu *gpu;
    const struct shelved *shelved; /* if it is only one result, on the shelf of a merged run */
};

struct attempt {
    struct part_in_run from;
    const struct result *result;
    enum outcome outcome;
    enum severity severity;
    struct past_run origin;
};

struct merged_check {
    struct part_in_run from;   /* its run is NULL if the check was never made */
    struct result result;      /* a copy, with the counts and the run's start */
    LIST(struct attempt) open; /* those that still need a rerun; the caller frees the list */
};

struct merged_check reruns_merge(const struct run_verdicts *verdicts,
                                 const struct part_in_run *parts, size_t count,
                                 enum check_id check);

/* The run that a result is from. */
struct past_run result_origin(const struct node *run, const struct result *result);

/*
 * Whether `later` asked at least as much of that check. What was asked counts, not the seconds that
 * it took: those jitter, and a sick GPU often takes longer than a sound one, or stops at once.
 */
bool rerun_covers(const struct past_run *later, const struct past_run *earlier,
                  enum check_id check);
