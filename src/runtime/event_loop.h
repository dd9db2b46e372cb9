/*
 * The one loop in which a rank waits. Whatever it waits for, it also serves its workers, passes on
 * messages and keeps up the heartbeats.
 */
#pragma once

#include "runtime/message.h"

struct run_context;

enum {
    ANY_NODE = -1
};

struct post {
    int node; /* the sender's */
    json_t *message;
};

struct event_loop {
    /* Called in each turn of the loop, and at least ten times a second. It may itself wait, and it
     * may end the run, in which case the wait that it interrupted never returns. */
    void (*timer)(void *argument);
    void *timer_argument;
    bool timer_barred; /* it is running, or a thread has the state that it would change */

    int wake_fd;             /* an eventfd, by which another thread ends the loop's sleep */
    LIST(struct post) inbox; /* messages that the runtime has no use for itself */
};

/* Gives false if `seconds`, which may be INFINITY, pass first. */
bool wait_until(struct run_context *context, bool (*done)(void *argument), void *argument,
                double seconds);

void wait_for(struct run_context *context, double seconds);

/* Acts on a message from that node, or keeps it in the inbox. False if it does not decode. */
bool event_loop_deliver(struct run_context *context, int node, json_t *message);

/* The oldest message of that type from *node, or NULL. Sets *node, which may be ANY_NODE. */
json_t *inbox_take(struct run_context *context, int *node, const struct schema *schema);

/* Waits for it for as long as both nodes are at work. NULL if either is absent. */
json_t *inbox_await(struct run_context *context, int node, const struct schema *schema);
