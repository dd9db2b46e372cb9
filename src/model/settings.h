/* What the user asked of a run. It is saved, so that a saved run is judged as the live one was. */
#pragma once

#include "model/checks.h"

struct settings {
    enum level level;
    bool wanted[CHECK_COUNT];
    bool named[CHECK_COUNT];
    double burn_s;
    double timeout_s;
    double memory_limit_bytes;
    int expect_gpus;
    bool strict;
};

extern const struct schema settings_schema;

/* In seconds. --timeout replaces every kind. */
double settings_deadline(const struct settings *settings, enum deadline kind);
