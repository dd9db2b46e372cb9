/* The physical GPUs of a record. MIG slices share a card, and its faults are named once. */
#pragma once

#include "analysis/engine/verdict.h"

struct card {
    const struct node *node;
    const struct gpu *gpu; /* the GPU, or its first slice */
    char *model;           /* equal for GPUs of one model, whole or sliced */
    char *slot;            /* equal for the GPUs in the same place of like nodes */
};

/* The cards that were granted to the run. */
card_list cards_list(const struct record *record);
void cards_release(card_list *cards);

/* Whether the GPU is a whole card or the first slice of one. `first` is the start of its list. */
bool card_begins(const struct gpu *gpu, const struct gpu *first);

/* How many of the node's cards were granted to the run, whole or in slices. */
int cards_granted(const struct node *node);

/* Whether NVML lost the GPU or hung on it. */
bool card_unreadable(const struct gpu *gpu);

/* As verdict_add(), but a finding on a slice concerns every slice of its card. */
struct finding *card_finding(struct verdict *verdict, enum cause_id cause, const struct node *node,
                             const struct gpu *gpu, const char *evidence, ...) PRINTF_LIKE(5, 6);
