#include "checks/link/job_test.h"

#include <stdlib.h>

struct test_arrival {
    int position; /* of the test in the schedule, which tells a node that is ahead from one behind
                   */
    bool member;
    json_t *capabilities;
};

/* An order with no message ends the test. */
struct test_order {
    json_t *message;
};

struct test_answer {
    json_t *message;
};

static const struct schema test_arrival_schema = MESSAGE_SCHEMA(
    test_arrival, MESSAGE_FIELD(struct test_arrival, position),
    MESSAGE_FIELD(struct test_arrival, member), MESSAGE_FIELD(struct test_arrival, capabilities));
static const struct schema test_order_schema =
    MESSAGE_SCHEMA(test_order, MESSAGE_FIELD(struct test_order, message));
static const struct schema test_answer_schema =
    MESSAGE_SCHEMA(test_answer, MESSAGE_FIELD(struct test_answer, message));

static int position_of(const struct job_test *test)
{
    return 2 * (int)(check_infos[test->check].phase * CHECK_COUNT + test->check) +
           test->second_part;
}

static int own_node(const struct job_test *test)
{
    return test->run->context->job.layout.node;
}

void job_test_read(const struct job_test *test, const json_t *message, const struct schema *schema,
                   void *object)
{
    struct failure failure = {0};
    if (message && message_unpack(message, schema, object, &failure) < 0)
        result_fail(&test->run->node->checks[test->check], failure);
}

/* False if the node is absent. */
static bool hear(const struct job_test *test, int node, const struct schema *schema, void *object)
{
    json_t *message = inbox_await(test->run->context, node, schema);
    job_test_read(test, message, schema, object);
    json_decref(message);
    return message;
}

static void send_order(const struct job_test *test, int node, json_t *message)
{
    job_post(test->run->context, node,
             message_pack(&test_order_schema, &(struct test_order){message}));
}

/* Adds the node as a member, unless it is absent, past this test, or wants no part in it. */
static void await_arrival(struct job_test *test, int node)
{
    struct test_arrival arrival = {.position = -1};
    while (arrival.position < position_of(test)) {
        schema_release(&test_arrival_schema, &arrival);
        if (!hear(test, node, &test_arrival_schema, &arrival))
            return;
        if (arrival.position > position_of(test)) {
            json_t *for_later = message_pack(&test_arrival_schema, &arrival);
            event_loop_deliver(test->run->context, node, for_later);
            json_decref(for_later);
        } else if (arrival.position == position_of(test) && arrival.member) {
            *LIST_ADD(test->members) =
                (struct member){.node = node, .capabilities = json_incref(arrival.capabilities)};
        } else {
            send_order(test, node, NULL);
        }
    }
    schema_release(&test_arrival_schema, &arrival);
}

/* Leads the test among this node, if it is a member, and the nodes after it up to `end`. */
static void coordinate(struct job_test *test, const struct test_arrival *own, int end)
{
    if (own->member)
        *LIST_ADD(test->members) =
            (struct member){.node = own_node(test), .capabilities = json_incref(own->capabilities)};
    for (int node = own_node(test) + 1; node < end; node++)
        await_arrival(test, node);
    if (test->coordinate)
        test->coordinate(test);
    LIST_EACH(struct member, member, test->members) {
        if (member->node != own_node(test))
            send_order(test, member->node, NULL);
        json_decref(member->capabilities);
        json_decref(member->answer);
    }
    free(test->members.at);
    test->members.at = NULL;
    test->members.count = 0;
}

/* False if the coordinator was lost. */
static bool follow(const struct job_test *test, int coordinator, const struct test_arrival *own)
{
    struct run_context *context = test->run->context;
    job_post(context, coordinator, message_pack(&test_arrival_schema, own));
    for (struct test_order order = {0}; hear(test, coordinator, &test_order_schema, &order);) {
        if (!order.message)
            return true;
        struct test_answer answer = {
            message_handle(test->handlers, test->handler_count, order.message)};
        job_post(context, coordinator, message_pack(&test_answer_schema, &answer));
        json_decref(answer.message);
        schema_release(&test_order_schema, &order);
    }
    return false;
}

void job_test_run(struct job_test *test, bool member, json_t *capabilities)
{
    struct run_context *context = test->run->context;
    struct test_arrival own = {position_of(test), member, capabilities};
    job_await(context);
    int self = own_node(test);
    for (int node = 0; node <= self && !liveness_node_absent(context, self); node++) {
        if (node == self)
            coordinate(test, &own, (int)context->job.layout.nodes.count);
        else if (!liveness_node_absent(context, node) && follow(test, node, &own))
            break;
    }
    json_decref(capabilities);
}

void job_test_run_in_node(struct job_test *test, json_t *capabilities)
{
    coordinate(test, &(struct test_arrival){.member = true, .capabilities = capabilities}, 0);
    json_decref(capabilities);
}

void job_test_round(struct job_test *test)
{
    LIST_EACH(struct member, member, test->members) {
        json_decref(member->answer);
        member->answer = NULL;
        if (member->order && member->node != own_node(test) &&
            !liveness_node_absent(test->run->context, member->node))
            send_order(test, member->node, member->order);
    }
    /* The coordinator is the first member, so it does its part before it waits for anyone. */
    LIST_EACH(struct member, member, test->members) {
        struct test_answer answer = {0};
        if (member->order && member->node == own_node(test))
            answer.message = message_handle(test->handlers, test->handler_count, member->order);
        else if (member->order)
            hear(test, member->node, &test_answer_schema, &answer);
        member->answer = answer.message;
        json_decref(member->order);
        member->order = NULL;
    }
}

void job_test_ask_all(struct job_test *test, const struct schema *schema, const void *order)
{
    json_t *message = message_pack(schema, order);
    LIST_EACH(struct member, member, test->members)
        member->order = json_incref(message);
    json_decref(message);
    job_test_round(test);
}
