/* All that one rank knows of its workers, of its node's other ranks and of the job. */
#pragma once

#include "model/settings.h"
#include "runtime/event_loop.h"
#include "runtime/job.h"
#include "runtime/liveness.h"
#include "runtime/node_ranks.h"
#include "runtime/worker_host.h"
#include "runtime/worker_pool.h"

struct run_context {
    double silence_deadline; /* for a rank, and for a call of the MPI worker */
    double start_deadline;   /* for a rank to start */

    struct event_loop loop;
    struct worker_host host; /* this rank's own worker processes */
    struct worker_pool pool; /* on the leader, the workers of all the node's ranks */
    struct node_ranks ranks;
    struct job job;
    struct liveness liveness;
};

/* As the only rank of a job without MPI. It must not move afterwards. */
void run_context_init(struct run_context *context, const struct settings *settings);
