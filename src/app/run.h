/* The main job: test the allocation. */
#pragma once

#include "app/results.h"

/* Every rank calls it. Only a rank that reports exits with another status than 0. */
_Noreturn void run_job(struct run_request *request);
