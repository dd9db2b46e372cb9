#pragma once

#include "model/causes.h"
#include "model/record.h"

/* For a counter of link errors that grew this much in the node's run. Healthy links make a few. */
static inline enum severity link_errors_severity(const struct node *node, double grown)
{
    /* In one run, or in each such span of a longer one. */
    const double to_warn = 10, to_fail = 100, span_seconds = 300;
    double errors = node->seconds > span_seconds ? grown * span_seconds / node->seconds : grown;
    return errors >= to_fail ? SEVERITY_FAIL : errors >= to_warn ? SEVERITY_WARN : SEVERITY_NONE;
}
