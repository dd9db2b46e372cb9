/* The main job: test the allocation. */
#pragma once

#include "analysis/saved/expectations.h"
#include "app/publish.h"
#include "model/settings.h"

struct run_request {
    struct settings settings;
    struct expectations expectations;
    struct output output;
    const char *spool;
};

/* Whether its results would be costly to lose. */
bool run_is_long(const struct settings *settings);

/* Every rank calls it. Gives this rank's exit status; only the one that reports can fail. */
int run_job(struct run_request *request);
