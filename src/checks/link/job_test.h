/*
 * A test that spans nodes. The first node that is still at work coordinates it: it sends orders to
 * the leaders of the others and hears their answers. Nobody waits for a node that is absent.
 */
#pragma once

#include "checks/node_run.h"

struct member {
    int node;
    json_t *capabilities; /* what it told the coordinator when it came, or NULL */
    json_t *order;        /* set by the coordinator; NULL to leave the member out of a round */
    json_t *answer;       /* to the latest order; NULL if there was none, or the node is absent */
};

struct job_test {
    struct node_run *run;
    enum check_id check;
    bool second_part; /* of the check; only a first part may be repeated */

    void (*coordinate)(struct job_test *test); /* on the coordinator; may be NULL */
    const struct message_handler *handlers;    /* on every member, for its orders */
    size_t handler_count;

    LIST(struct member) members; /* known to the coordinator */
};

/*
 * Returns when the test is over, and takes `capabilities`. A node that is no `member` must still
 * call it, as it may have to coordinate.
 */
void job_test_run(struct job_test *test, bool member, json_t *capabilities);

/* The same with this node as the only member. It needs no MPI. */
void job_test_run_in_node(struct job_test *test, json_t *capabilities);

/* For the coordinator: sends and takes the members' orders, and waits for their answers. */
void job_test_round(struct job_test *test);

/* The same, with one order for all members. */
void job_test_ask_all(struct job_test *test, const struct schema *schema, const void *order);

/*
 * Unpacks what another node sent, for the caller to release. `object` stays all zeros if the
 * message is NULL or does not decode. The second fails the check.
 */
void job_test_read(const struct job_test *test, const json_t *message, const struct schema *schema,
                   void *object);
