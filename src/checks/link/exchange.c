#include "checks/link/exchange.h"

#include <math.h>

static const char *kind_name(int value)
{
    static const char *const names[] = {"greeting", "timed", "with-self"};
    return NAME_AT(names, value);
}

static const struct field exchange_order_fields[] = {
    MESSAGE_ENUM(struct exchange_order, kind, kind_name),
    MESSAGE_FIELD(struct exchange_order, rank),
    MESSAGE_FIELD(struct exchange_order, number),
    MESSAGE_FIELD(struct exchange_order, leads),
    MESSAGE_FIELD(struct exchange_order, deadline),
    MESSAGE_FIELD(struct exchange_order, on_device),
    MESSAGE_FIELD(struct exchange_order, cpus),
    MESSAGE_FIELD(struct exchange_order, mean_of),
};
const struct schema exchange_order_schema = SCHEMA(exchange_order, exchange_order_fields);
const struct schema exchange_answer_schema =
    MESSAGE_SCHEMA(exchange_answer, MESSAGE_STRUCT(struct exchange_answer, path, node_path_schema),
                   MESSAGE_FIELD(struct exchange_answer, sent_bytes),
                   MESSAGE_FIELD(struct exchange_answer, completed));
const struct schema exchange_cancellation_schema = MESSAGE_EMPTY(exchange_cancellation);
const struct schema device_order_schema =
    MESSAGE_SCHEMA(device_order, MESSAGE_FIELD(struct device_order, uuid));

void exchange_start(struct worker_ref *worker, const struct exchange_order *order)
{
    worker_order(worker, &exchange_order_schema, order, order->deadline);
}

struct exchange_answer exchange_finish(struct worker_ref *worker)
{
    struct exchange_answer answer = {0};
    if (!worker_await(worker, &exchange_answer_schema, &answer))
        worker_record_loss(worker, &answer.path.result);
    return answer;
}

struct exchange_wait {
    struct run_context *context;
    struct worker_ref *worker;
    int node;
};

static bool answered_or_absent(void *argument)
{
    const struct exchange_wait *wait = argument;
    return worker_ready(wait->worker) || liveness_node_absent(wait->context, wait->node);
}

struct exchange_answer exchange_with_node(struct run_context *context, int node,
                                          struct exchange_order order)
{
    struct worker_ref *worker = pool_mpi_worker(context, LEADER);
    order.rank = context->job.layout.nodes.at[node].rank;
    exchange_start(worker, &order);
    wait_until(context, answered_or_absent, &(struct exchange_wait){context, worker, node},
               INFINITY);
    if (!worker_ready(worker))
        worker_notify(worker, &exchange_cancellation_schema, NULL);
    return exchange_finish(worker);
}
