/* Of all the times that one check was made on one GPU or node, the one that stands. */
#pragma once

#include "analysis/saved/hindsight.h"
#include "model/shelved.h"

/* A GPU in one run; with a NULL GPU, the node itself. */
struct sighting {
    const struct node *run;
    const struct gpu *gpu;
    const struct shelved *shelved; /* if it is only one result, on the shelf of a merged run */
};

struct attempt {
    struct sighting from;
    const struct result *result;
    enum outcome outcome;
    enum severity severity;
    struct past_run origin;
};

struct standing {
    struct sighting from;      /* its run is NULL if the check was never made */
    struct result result;      /* a copy, with the counts and the run's start */
    LIST(struct attempt) open; /* those that still need a rerun; the caller frees the list */
};

struct standing attempts_settle(const struct hindsight *hindsight, const struct sighting *sightings,
                                size_t count, enum check_id check);

/* The run that a result is from. */
struct past_run attempts_origin(const struct node *run, const struct result *result);

/*
 * Whether `later` asked at least as much of that check. What was asked counts, not the seconds that
 * it took: those jitter, and a sick GPU often takes longer than a sound one, or stops at once.
 */
bool attempts_cover(const struct past_run *later, const struct past_run *earlier,
                    enum check_id check);
