/* Every run of every node in an archive, each once, and sorted by the machine that made it. */
#pragma once

#include "analysis/saved/archive.h"

/* The runs of one physical node, oldest first. */
struct machine {
    LIST(struct node) runs; /* a part of the nodes of struct runs */
};

struct runs {
    struct record record; /* its nodes are in the order of hosts, machines and time */
    LIST(struct machine) machines;
};

/* Moves the nodes out of the archive. Each gets its own run as its history, unless it has one. */
struct runs runs_gather(struct archive *archive);

void runs_release(struct runs *runs);

/* Whether the node is only a name: it was expected, and there is no record of it. */
bool node_is_stub(const struct node *node);

/* When the last run in its history ended, in seconds since 1970. */
double node_ended(const struct node *node);

/* Whether the node has that physical GPU, whole or in slices, granted or not. */
bool node_has_card(const struct node *node, const struct gpu *gpu);

/* Whether the run shows that the GPU is gone: its slot holds another, or none at all. */
bool card_is_gone(const struct node *run, const struct gpu *gpu);

/* Adds the GPU's card to the list, unless it is there. */
void past_gpus_add(past_gpu_list *list, const struct gpu *gpu);
