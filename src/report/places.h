/* Where something was seen, and the gathering of equal observations over host ranges. */
#pragma once

#include <stdint.h>

#include "analysis/rules/verdict.h"

struct place {
    const struct node *node; /* NULL for the run as a whole */
    const struct gpu *gpu;
    pci_address bus_id; /* also of a GPU that is missing */
    const char *nic, *peer;
};

typedef LIST(struct place) place_list;

/* One text, and each place of which it is true. */
struct place_group {
    char *text;
    place_list places;
};

/* All zeros is empty. They stay in the order in which their texts first came. */
struct place_groups {
    LIST(struct place_group) all;
    json_t *index;
};

#define UNLIMITED SIZE_MAX

struct place place_of(const struct node *node, const struct gpu *gpu);

/* "n017 GPU 3 (0000:5d:00.0, serial 1652923001234)". The caller frees it. */
char *place_identify(const struct place *place);

/*
 * "n017 GPU 3; n[057-058], all 16 GPUs", or counts and the first hosts where that takes more than
 * about `room` characters. The caller frees it.
 */
char *places_describe(const place_list *places, size_t room);

/* Gives how many places have that text now. */
size_t place_groups_add(struct place_groups *groups, const char *text, struct place place);

/* NULL if the text never came. */
struct place_group *place_groups_find(const struct place_groups *groups, const char *text);

void place_groups_release(struct place_groups *groups);
