/* Findings, grouped by severity and cause. */
#pragma once

#include "report/places.h"

struct finding_group {
    enum cause_id cause;
    enum severity severity;
    subject_list places;
    struct place_groups evidence, fixes;
};

typedef LIST(struct finding_group) finding_group_list;

/* Gravest first. */
finding_group_list finding_groups_gather(const struct verdict *verdict);
void finding_groups_release(finding_group_list *groups);

/* As places_describe(), and a single place with its address and serial number. */
char *places_identify(const subject_list *places, size_t room);

/* The command that ends a fix, or NULL: a fix that ends in a full stop is all prose. */
const char *fix_command(const char *fix);

/* What comes before that command. The caller frees it. */
char *fix_prose(const char *fix);
