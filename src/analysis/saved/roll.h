/* The nodes that should have reported, and where each node stands, for scripts. */
#pragma once

#include <stdio.h>

#include "analysis/rules/verdict.h"
#include "base/hostlist.h"
#include "base/options.h"

struct roll {
    host_list expected;
    host_list queued;
    host_list unfinished;
    unsigned listed; /* a bit for each standing that --list named */
};

/* --expect-nodes, --queued-nodes, --unfinished-nodes and --list. */
struct option_group roll_options(struct roll *roll);

/* Adds the named nodes that the record lacks, and marks those that are owed a job. */
void roll_apply(const struct roll *roll, struct record *record);

/* One host a line. */
void roll_print(FILE *out, const struct roll *roll, const struct verdict *verdict);

void roll_release(struct roll *roll);
