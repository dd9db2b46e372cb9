/* Findings, grouped by severity and cause. */
#pragma once

#include "report/places.h"

struct topic {
    enum cause_id cause;
    enum severity severity;
    place_list places;
    struct bundles evidence, fixes;
};

typedef LIST(struct topic) topic_list;

/* Gravest first. */
topic_list topics_gather(const struct verdict *verdict);
void topics_release(topic_list *topics);

struct place finding_place(const struct finding *finding);

/* As places_describe(), and a single place with its address and serial number. */
char *topic_where(const place_list *places, size_t room);

/* The command that ends a fix, or NULL: a fix that ends in a full stop is all prose. */
const char *fix_command(const char *fix);

/* What comes before that command. The caller frees it. */
char *fix_prose(const char *fix);
