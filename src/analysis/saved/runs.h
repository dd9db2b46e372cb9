/* Every run of every node in an archive, each once, and sorted by the machine that made it. */
#pragma once

#include "analysis/saved/archive.h"

/* The runs of one physical node, oldest first. */
struct machine {
    struct node *runs;
    size_t count;
};

struct runs {
    struct record record; /* its nodes are in the order of hosts, machines and time */
    LIST(struct machine) machines;
};

/* Moves the nodes out of the archive. Each gets its own run as its history, unless it has one. */
struct runs runs_gather(struct archive *archive);

void runs_release(struct runs *runs);

/* A node that a report names for want of any record of it. */
bool node_is_stub(const struct node *node);

/* When the last run in its history ended, in seconds since 1970. */
double node_ended(const struct node *node);
