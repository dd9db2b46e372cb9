/*
 * Which nodes are at work, and which of them collects the results.
 *
 * Every node sends heartbeats to the first few, the candidates, which reply. The first candidate
 * that still replies is the collector. A node to which none replies has lost the job.
 */
#pragma once

#include "runtime/message.h"

struct run_context;

enum {
    COLLECTOR_CANDIDATES = 3,
    BEATS_PER_DEADLINE = 8,
};

struct node_heartbeat {
    int node;
    bool from_deputy; /* the node's leader is silent */
};

struct heartbeat_reply {
    int node;
    int collector; /* in the sender's view */
    LIST(int) absent;
};

extern const struct schema node_heartbeat_schema, heartbeat_reply_schema;

struct node_contact {
    double heard_at;
    double replied_at; /* of a candidate */
    bool silent;       /* known to the collector alone */
    bool absent;       /* it takes no part in further checks: it has finished, or was silent */
};

struct liveness {
    bool watching; /* this rank speaks for its node */
    bool deputy;
    struct node_contact *nodes; /* once it does, and the job is joined */
    int collector;
    double next_beat_at;
};

/* Whether this node collects. Until the job is joined, that is the node of rank 0. */
bool liveness_collecting(const struct run_context *context);

/* Unless the job is joined, every node is absent. */
bool liveness_node_absent(const struct run_context *context, int node);

bool liveness_node_silent(const struct run_context *context, int node);
void liveness_node_finished(struct run_context *context, int node);

/* For the event loop. */
void liveness_poll(struct run_context *context);
void liveness_take_heartbeat(void *run_context, const void *message, void *unused);
void liveness_take_reply(void *run_context, const void *message, void *unused);
