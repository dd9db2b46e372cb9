/*
 * A result that no rerun has cleared and that a merged report does not show: a graver one stands in
 * its place, or its GPU has left. It is kept for the day when that report is merged again.
 */
#pragma once

#include "model/record.h"

struct shelved {
    enum check_id check;
    bool fails, warns;
    struct result result;
    struct gpu gpu; /* with no UUID for a check of the node */
    struct links links;
};
