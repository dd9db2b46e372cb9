/* For the one test that runs in a rank: survives a crash or a hang of the code under it. */
#pragma once

#include "model/result.h"

/*
 * Runs `work`, and fails the result if it crashed or passed the deadline. What it called may then
 * be in any state, so its memory is never freed and the run should end soon.
 */
void guard_run(void (*work)(void *context), void *context, const char *what, double deadline,
               struct result *result);
