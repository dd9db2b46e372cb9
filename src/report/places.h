/* Where something was seen, as every format names it, and places grouped by what was seen there. */
#pragma once

#include <stdint.h>

#include "analysis/engine/verdict.h"
#include "base/string_map.h"
#include "base/words.h"

typedef LIST(struct subject) subject_list;

/* One text, and the places that it applies to. */
struct place_group {
    char *text;
    subject_list places;
};

/* All zeros is empty. They stay in the order in which their texts first came. */
struct place_groups {
    LIST(struct place_group) all;
    struct string_map positions;
};

#define UNLIMITED SIZE_MAX

/* Its place in PCI order among the node's GPUs; -1 if it is not among them. */
int gpu_number(const struct node *node, pci_address bus_id);

/* "GPU 3", or with the address where there is no number. */
struct words address_words(const struct node *node, pci_address bus_id);

/* The same, and for a slice "GPU 3 MIG-1a2b3c4d". */
struct words gpu_words(const struct node *node, const struct gpu *gpu);

/* "H100 80GB HBM3" for "NVIDIA H100 80GB HBM3". */
const char *model_name(const char *name);

const char *host_of(const struct node *node);

/* "n017 GPU 3 (0000:5d:00.0, serial 1652923001234)". The caller frees it. */
char *place_identify(const struct subject *place);

/*
 * "n017 GPU 3; n[057-058], all 16 GPUs", or counts and the first hosts where that takes more than
 * about `room` characters. The caller frees it.
 */
char *places_describe(const subject_list *places, size_t room);

void place_groups_add(struct place_groups *groups, const char *text, struct subject place);

void place_groups_release(struct place_groups *groups);
