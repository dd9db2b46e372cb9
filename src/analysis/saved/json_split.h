/*
 * Finds where each node lies in the text of a report. The nodes can then be parsed side by side,
 * and the tree of a whole cluster, ten times the size of its text, never has to be in memory.
 */
#pragma once

#include "base/error.h"

struct span {
    const char *start;
    const char *end;
};

struct report_split {
    struct span inside; /* of the brackets of "nodes"; empty if there is no such array */
    LIST(struct span) nodes;
};

/* `text` must end in a NUL. This checks brackets and quotes only: the rest is the parser's job. */
int split_report(const char *text, struct report_split *split, struct error *error);
