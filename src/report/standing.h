/* The verdict, told apart for each node and GPU. */
#pragma once

#include "diagnose/verdict.h"

typedef LIST(const struct gap *) gap_list;
typedef LIST(struct finding *) finding_list;

struct standings {
    const struct verdict *verdict;
    gap_list *gaps; /* for each node, and last for the run as a whole */
};

struct standings standings_create(const struct verdict *verdict);
void standings_release(struct standings *standings);

/* With a NULL GPU, of the node with all that is in it. */
enum verdict_kind standing_of(const struct standings *standings, const struct node *node,
                              const struct gpu *gpu);

/* Of what concerns none of the granted GPUs: drivers, launch, NICs, a missing GPU. */
enum verdict_kind standing_of_rest(const struct standings *standings, const struct node *node);

/* Those on the node and on its GPUs; with a NULL node, those on no node. */
gap_list standing_gaps(const struct standings *standings, const struct node *node);

/* Those on the node and on its GPUs. */
finding_list findings_on(const struct verdict *verdict, const struct node *node);

/* The GPU if it was granted to the run, else NULL: what concerns others is the node's. */
const struct gpu *if_granted(const struct node *node, const struct gpu *gpu);

/* A failure, or a warning under --strict. */
bool severity_fails(enum severity severity, const struct node *node);
