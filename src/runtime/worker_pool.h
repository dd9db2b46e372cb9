/*
 * The workers of a node, as its leader directs them. A hand is one worker, on any of the node's
 * ranks; it inherits that rank's environment and cgroup.
 */
#pragma once

#include <jansson.h>

#include "model/result.h"

struct worker_ref;

/* Takes `environment`: NULL, or variables to set (to unset, where the value is null). */
struct worker_ref *pool_start_worker(int local_rank, json_t *environment);

/* A hand whose orders run in the rank itself, with no deadline. On the leader they block. */
struct worker_ref *pool_borrow_rank(int local_rank);

/* Takes `order`, which may be NULL. One at a time; each call in it gets `deadline` seconds. */
void worker_order(struct worker_ref *worker, const char *task, json_t *order, double deadline);

/* A worker's order that may queue behind another, and has no answer. The next one waits for it. */
void worker_notify(struct worker_ref *worker, const char *task, json_t *order);

/* True the first time only: what a worker keeps need not come with every order. */
bool worker_is_new(struct worker_ref *worker);

/* True when worker_await() would not wait. */
bool worker_ready(const struct worker_ref *worker);

/* The answer, which the caller owns; NULL if the hand is lost. */
json_t *worker_await(struct worker_ref *worker);

/* A lost hand hung, died or was dismissed, or its rank fell silent. Orders to it do nothing. */
bool worker_lost(const struct worker_ref *worker);

/* Why it hung or died; otherwise of kind FAILURE_NONE. */
const struct failure *worker_failure(const struct worker_ref *worker);

/* Known from its first answer on. */
int worker_pid(const struct worker_ref *worker);

void worker_dismiss(struct worker_ref *worker);

/* Waits until every dismissed hand has let go of its GPU. */
void pool_await_exits(void);

/* Whether this is, or was, one of our workers on this node. */
bool pool_has_pid(int pid);

/* For team.c: hands over a relay's report. */
void pool_deliver(const json_t *report);
