/* GPUs that an earlier run had and a later one has not. */
#pragma once

#include "model/record.h"

/* Whether the node has that physical GPU, whole or in slices, granted or not. */
bool node_has_card(const struct node *node, const struct gpu *gpu);

/* Whether the run shows that the GPU is gone: its slot holds another, or none at all. */
bool card_is_gone(const struct node *run, const struct gpu *gpu);

/* Adds its card to the list, unless it is there. */
void past_gpus_add(past_gpu_list *list, const struct gpu *gpu);
