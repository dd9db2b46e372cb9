/*
 * A saved report is judged afresh from its record. This keeps that from losing a failure: one that
 * another version found, or one whose evidence was edited out.
 */
#pragma once

#include "analysis/engine/verdict.h"

/* A failure, warning or gap in a report's own summary. */
struct listed_problem {
    enum verdict_kind kind;
    char *host;
    struct event event; /* of a gap, it has only an id */
};

struct listed {
    char *version;
    LIST(struct listed_problem) problems;
};

/* From a report's JSON, which need not have its nodes. */
struct listed listed_gather(const json_t *report);

/*
 * Gives the record an event for each failure that another version lists and the rules do not find.
 * A report of this version that lists what its record does not show is an error.
 */
int listed_reconcile(const struct listed *listed, struct record *record, struct error *error);

void listed_release(struct listed *listed);

/* Gives the node, decoded from `json`, an event for each failed check that has no name here. */
void foreign_keep_failed_checks(const json_t *json, const char *version, struct node *node);
