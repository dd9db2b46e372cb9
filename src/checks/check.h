/* A check has a part in each GPU's worker, and may have one on the node's leader. */
#pragma once

#include <jansson.h>

#include "model/checks.h"

struct check_context;
struct node_run;

struct check {
    /*
     * In the worker. Records wrong data and figures in bench->measured, and gives -1 after a failed
     * call. `order` and `answer` carry whatever else it and its `conduct` have to say.
     */
    int (*on_worker)(struct check_context *context, const json_t *order, json_t *answer);
    /* On the leader. Without it, all GPUs run the check once, at the same time. */
    void (*on_leader)(struct node_run *run);
    bool heavy; /* look for other users of the GPU first */
    bool timed; /* it is run once more, each GPU alone, with the order {"again": true} */
};

extern const struct check *const checks[CHECK_COUNT];
