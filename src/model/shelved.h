/*
 * A result that no rerun had cleared, and that a merged report of 0.1.0 did not show. Nothing makes
 * these now: analysis/saved/migrate.c turns them into events.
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
