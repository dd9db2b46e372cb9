/*
 * The workers of a node, as its leader directs them. A hand is one worker, on any of the node's
 * ranks; it inherits that rank's environment and cgroup.
 */
#pragma once

#include <jansson.h>

#include "model/result.h"

struct hand;

/* Takes `environment`: NULL, or variables to set (to unset, where the value is null). */
struct hand *crew_hire(int local_rank, json_t *environment);

/* A hand whose orders run in the rank itself, with no deadline. On the leader they block. */
struct hand *crew_borrow_rank(int local_rank);

/* Takes `order`, which may be NULL. One at a time; each call in it gets `deadline` seconds. */
void hand_order(struct hand *hand, const char *task, json_t *order, double deadline);

/* A worker's order that may queue behind another, and has no answer. The next one waits for it. */
void hand_aside(struct hand *hand, const char *task, json_t *order);

/* True the first time only: what a worker keeps need not come with every order. */
bool hand_needs_briefing(struct hand *hand);

/* True when hand_await() would not wait. */
bool hand_ready(const struct hand *hand);

/* The answer, which the caller owns; NULL if the hand is lost. */
json_t *hand_await(struct hand *hand);

/* A lost hand hung, died or was dismissed, or its rank fell silent. Orders to it do nothing. */
bool hand_lost(const struct hand *hand);

/* Why it hung or died; otherwise of kind FAILURE_NONE. */
const struct failure *hand_failure(const struct hand *hand);

/* Known from its first answer on. */
int hand_pid(const struct hand *hand);

void hand_dismiss(struct hand *hand);

/* Waits until every dismissed hand has let go of its GPU. */
void crew_await_departures(void);

/* Whether this is, or was, one of our workers on this node. */
bool crew_has_pid(int pid);

/* For team.c: hands over a relay's report. */
void crew_deliver(const json_t *report);
