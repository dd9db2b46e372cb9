/* Every node of every file in an archive, each run once, and sorted by the machine that made it. */
#pragma once

#include "analysis/saved/archive.h"

/* What was saved of one physical node: single runs, and nodes of merged reports. */
struct machine {
    LIST(struct node) saved; /* a part of the nodes of struct runs */
};

struct runs {
    struct record record; /* its nodes are in the order of hosts, machines and dates */
    LIST(struct machine) machines;
};

/* Moves the nodes out of the archive, and copies its repairs. */
struct runs runs_gather(struct archive *archive);

void runs_release(struct runs *runs);

/* Whether the node is only a name: it was expected, and there is no record of it. */
bool node_is_stub(const struct node *node);

/* Whether it came out of an earlier merge, and so may hold results of several runs. */
bool node_is_merged(const struct node *node);

/* Whether the run shows that the GPU is gone: its slot holds another, or none at all. */
bool card_is_gone(const struct node *run, const struct gpu *gpu);

/* Adds the GPU's card to the list, unless it is there. */
void past_gpus_add(past_gpu_list *list, const struct gpu *gpu);
