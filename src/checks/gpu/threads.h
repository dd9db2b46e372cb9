/* The worker's half of the threads check. */
#pragma once

#include "checks/check.h"

/* The order is {"uuids": [...]}. The answer has a struct result under each of them. */
int threads_run(struct check_context *context, const json_t *order, json_t *answer);
