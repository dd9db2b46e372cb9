/* A worker process as its rank sees it. Nothing here blocks on the worker. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "model/result.h"

struct worker_process;

/*
 * Starts this program again as a worker. `environment` is a JSON object of variables to set, or to
 * unset where the value is null. A failure to start shows at the first worker_process_poll().
 */
struct worker_process *worker_process_start(const json_t *environment);

/* One order at a time. Each call that the worker makes for it gets `deadline` seconds. */
void worker_process_order(struct worker_process *worker, const char *task, const json_t *order,
                          double deadline);

/* An order with no answer. It may queue behind another, and counts towards the next one. */
void worker_process_aside(const struct worker_process *worker, const char *task,
                          const json_t *order);

/*
 * Gives the answer once it is there. If the worker hung or died instead, sets *failure, once;
 * it is then of no further use.
 */
json_t *worker_process_poll(struct worker_process *worker, struct failure *failure);

/* Becomes readable when worker_process_poll() may have news; -1 when no order is open. */
int worker_process_fd(const struct worker_process *worker);

pid_t worker_process_pid(const struct worker_process *worker);

void worker_process_kill(struct worker_process *worker);

/* True once a killed worker has left, and its GPU is free. One stuck in the driver never does. */
bool worker_process_gone(struct worker_process *worker);

void worker_process_destroy(struct worker_process *worker);
