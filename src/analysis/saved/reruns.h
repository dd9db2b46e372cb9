/*
 * A check may have been attempted on one GPU or node in several runs. An attempt that failed,
 * warned or was not run stays open until a rerun that asked at least as much clears it. The merged
 * report shows the gravest open attempt, or else the fullest good one.
 */
#pragma once

#include "analysis/saved/run_verdicts.h"
#include "model/shelved.h"

/* A GPU in one run; with a NULL GPU, the node itself. */
struct part_in_run {
    const struct node *run;
    const struct gpu *gpu;
    const struct shelved *shelved; /* if it is only a result that an earlier merge kept unshown */
};

struct attempt {
    struct part_in_run from;
    const struct result *result;
    enum outcome outcome;
    enum severity severity;
    struct past_run origin;
};

struct merged_check {
    struct part_in_run from;   /* the attempt shown; its run is NULL if there is none */
    struct result result;      /* a copy, with the counts and the run's start */
    LIST(struct attempt) open; /* attempts that need a rerun; the caller frees the list */
};

/* `parts` are the runs of one GPU or node. The caller owns the result. */
struct merged_check reruns_merge(const struct run_verdicts *verdicts,
                                 const struct part_in_run *parts, size_t count,
                                 enum check_id check);

/* The run that a result is from. */
struct past_run result_origin(const struct node *run, const struct result *result);

/*
 * Whether `later` asked at least as much of that check. What was asked counts, not the time taken:
 * a faulty GPU may take longer than a healthy one, or stop at once.
 */
bool rerun_covers(const struct past_run *later, const struct past_run *earlier,
                  enum check_id check);
