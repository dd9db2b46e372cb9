/* Of the results that several runs have for one check, the one that a merged node shows. */
#pragma once

#include "model/record.h"

/* One saved result of a check. */
struct attempt {
    struct node *node;
    struct gpu *gpu;            /* NULL for a check of the node */
    const struct past_run *run; /* NULL if there is no attempt */
    enum outcome outcome;
};

/* Replaces *best if that node or GPU has a result that is more worth showing. */
void attempt_consider(struct attempt *best, const struct history *log, struct node *node,
                      struct gpu *gpu, enum check_id check);

/* Sets *to, which may be the attempt's own result. */
void attempt_show(const struct attempt *attempt, enum check_id check, struct result *to);
