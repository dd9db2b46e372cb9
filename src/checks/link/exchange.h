/*
 * Verified, timed MPI traffic between two ranks, from host or device memory. This is the leader's
 * side, and exchange_worker.h is the MPI worker's.
 */
#pragma once

#include "checks/node_run.h"

enum {
    EXCHANGE_MESSAGE_BYTES = 4 << 20
};

/* Opens the GPU and takes memory there. The answer is a struct result. */
struct device_order {
    char *uuid;
};

enum exchange_kind {
    EXCHANGE_GREETING, /* one message each way, untimed */
    EXCHANGE_TIMED,
    EXCHANGE_WITH_SELF, /* shows whether MPI can reach the memory at all */
};

struct exchange_order {
    enum exchange_kind kind;
    int rank;   /* the partner's */
    int number; /* the same at both ends */
    bool leads; /* true at one end */
    double deadline;
    bool on_device; /* after a struct device_order */
    char *cpus;     /* where to run; NULL for anywhere */
    int mean_of;    /* if set, the figure is the mean of this many messages */
};

struct exchange_answer {
    struct node_path path; /* wrong data is recorded by the end that received it */
    double sent_bytes;
    bool completed; /* the two can go on */
};

extern const struct schema device_order_schema, exchange_order_schema, exchange_answer_schema;

/* An empty message: the partner of the exchange under way will not answer. */
extern const struct schema exchange_cancellation_schema;

void exchange_start(struct worker_ref *worker, const struct exchange_order *order);

/* If the worker is lost, the path's result is that loss. The caller releases the answer. */
struct exchange_answer exchange_finish(struct worker_ref *worker);

/* Both, on the leader's own MPI worker. It gives up once the node of `order->rank` is absent. */
struct exchange_answer exchange_with_node(struct run_context *context, int node,
                                          struct exchange_order order);
