/* The nodes that should have reported, and lists of hosts for scripts. */
#pragma once

#include <stdio.h>

#include "analysis/engine/verdict.h"
#include "base/hostlist.h"
#include "base/options.h"

struct node_list {
    host_list expected;
    host_list queued;
    host_list unfinished;
    unsigned listed; /* a bit for each category that --list named */
};

/* --expect-nodes, --queued-nodes, --unfinished-nodes and --list. */
struct option_group node_list_options(struct node_list *list);

/* Adds the named nodes that the record lacks, and marks those that are queued or unfinished. */
void node_list_apply(const struct node_list *list, struct record *record);

/* One host a line. */
void node_list_print(FILE *out, const struct node_list *list, const struct verdict *verdict);

void node_list_release(struct node_list *list);
