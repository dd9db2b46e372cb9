/* What a GPU's worker sends back for each order. */
#pragma once

#include "model/checks.h"
#include "model/inventory.h"
#include "model/result.h"

struct measured {
    struct result result;              /* of this order; it starts as passed */
    struct fact metrics[METRIC_COUNT]; /* of this order; the record keeps the best */
    struct inventory inventory;        /* lasts, and is sent only when it has changed */
    struct coverage coverage;          /* likewise */
    bool halt;                         /* the GPU can do no more in this process */
};

extern const struct schema measured_schema;
