/* The test's process is one node, and says what it hears from the others. */
#include <stdlib.h>

#include "stub_context.h"
#include "stub_worker.h"
#include "unit.h"

static struct run_context *context;

static void hear_heartbeat(int node, bool from_deputy)
{
    stub_hear(context, node, &node_heartbeat_schema, &(struct node_heartbeat){node, from_deputy});
}

static void hear_reply(int node, int collector)
{
    stub_hear(context, node, &heartbeat_reply_schema,
              &(struct heartbeat_reply){.node = node, .collector = collector});
    liveness_poll(context);
}

static void expect_heartbeat_to(int node)
{
    struct node_heartbeat heartbeat = {0};
    stub_expect_sent(context, node, &node_heartbeat_schema, &heartbeat);
    ck_assert_int_eq(heartbeat.node, context->job.layout.node);
}

/* `absent` is like "1 3". */
static void expect_reply_to(int node, int collector, const char *absent)
{
    struct heartbeat_reply reply = {0};
    stub_expect_sent(context, node, &heartbeat_reply_schema, &reply);
    char *listed = NULL;
    LIST_EACH(const int, each, reply.absent)
        text_append(&listed, " ", "%d", *each);
    ck_assert_int_eq(reply.collector, collector);
    ck_assert_str_eq(listed ? listed : "", absent);
    free(listed);
    free(reply.absent.at);
}

static void expect_nothing_more_to(int node)
{
    job_post(context, node, message_pack(&stub_notice_schema, &(struct stub_notice){0}));
    stub_expect_sent(context, node, &stub_notice_schema, &(struct stub_notice){0});
}

static void expect_job_lost(const char *call)
{
    ck_assert_int_eq(context->job.state, JOB_LOST);
    ck_assert_int_eq(context->job.failure.kind, FAILURE_HANG);
    ck_assert_str_eq(context->job.failure.call, call);
}

START_TEST(heartbeats_go_to_the_candidates_alone)
{
    context = stub_context_in_job(4, 5);
    for (int node = 0; node < COLLECTOR_CANDIDATES; node++)
        expect_heartbeat_to(node);
    expect_nothing_more_to(COLLECTOR_CANDIDATES);
    ck_assert(!liveness_collecting(context));
}
END_TEST

START_TEST(the_collectors_reply_names_the_absent)
{
    context = stub_context_in_job(0, 6);
    hear_heartbeat(5, false);
    expect_reply_to(5, 0, "");
    liveness_node_finished(context, 1);
    stub_silence(context, 3, 2);
    hear_heartbeat(4, true);
    hear_heartbeat(5, false);
    expect_reply_to(5, 0, "1 3 4");
}
END_TEST

START_TEST(nobody_waits_for_a_node_that_the_collector_calls_absent)
{
    context = stub_context_in_job(3, 5);
    stub_hear(context, 0, &heartbeat_reply_schema,
              &(struct heartbeat_reply){.absent = {(int[]){-1, 4, 5}, 3}});
    ck_assert(liveness_node_absent(context, 4));
    ck_assert(!liveness_node_absent(context, 2));
    ck_assert_ptr_null(inbox_await(context, 4, &stub_notice_schema));
}
END_TEST

START_TEST(a_node_has_longer_than_a_rank_so_that_its_deputy_can_speak)
{
    context = stub_context_in_job(0, 3);
    stub_silence(context, 1, 1.1);
    ck_assert(!liveness_node_silent(context, 1));
    stub_silence(context, 1, 1);
    ck_assert(liveness_node_silent(context, 1));
    ck_assert(!liveness_node_silent(context, 2));
}
END_TEST

START_TEST(a_node_that_returns_is_not_silent_but_stays_absent)
{
    context = stub_context_in_job(0, 3);
    stub_silence(context, 1, 2);
    hear_heartbeat(1, false);
    liveness_poll(context);
    ck_assert(!liveness_node_silent(context, 1));
    ck_assert(liveness_node_absent(context, 1));
}
END_TEST

START_TEST(the_next_candidate_takes_over_and_tells_the_last)
{
    context = stub_context_in_job(1, 4);
    expect_heartbeat_to(0);
    stub_silence(context, 0, 0.7);
    hear_reply(0, 0);
    stub_silence(context, 0, 0.7);
    ck_assert(!liveness_collecting(context));
    stub_silence(context, 0, 0.7);
    ck_assert(liveness_collecting(context));
    expect_reply_to(0, 1, "0");
}
END_TEST

START_TEST(a_member_turns_to_the_first_candidate_that_replies)
{
    context = stub_context_in_job(3, 4);
    stub_silence(context, 1, 2);
    ck_assert_int_eq(context->liveness.collector, 0);
    stub_silence(context, 0, 2);
    ck_assert_int_eq(context->liveness.collector, 2);
    ck_assert_int_eq(context->job.state, JOB_JOINED);
}
END_TEST

START_TEST(a_collector_that_was_passed_over_yields_for_good)
{
    context = stub_context_in_job(0, 4);
    hear_reply(1, COLLECTOR_CANDIDATES);
    ck_assert(liveness_collecting(context));
    hear_reply(1, 1);
    hear_reply(2, 0);
    ck_assert_int_eq(context->liveness.collector, 1);
    ck_assert(liveness_node_absent(context, 0));
}
END_TEST

START_TEST(a_deputy_leaves_collecting_to_another_node)
{
    context = stub_context_in_job(0, 2);
    context->liveness.deputy = true;
    liveness_poll(context);
    ck_assert_int_eq(context->liveness.collector, 1);
}
END_TEST

START_TEST(the_job_is_lost_when_no_candidate_replies)
{
    context = stub_context_in_job(4, 5);
    for (int node = 0; node < COLLECTOR_CANDIDATES; node++) {
        ck_assert_int_eq(context->job.state, JOB_JOINED);
        stub_silence(context, node, 2);
    }
    expect_job_lost("a message to n[0-2]");
    ck_assert(liveness_node_absent(context, 3));
}
END_TEST

START_TEST(a_collector_that_hears_none_of_several_nodes_has_lost_the_job)
{
    context = stub_context_in_job(0, 3);
    stub_silence(context, 1, 2);
    ck_assert_int_eq(context->job.state, JOB_JOINED);
    stub_silence(context, 2, 2);
    expect_job_lost("a message to n[1-2]");
}
END_TEST

START_TEST(a_collector_that_misses_its_only_partner_blames_that)
{
    context = stub_context_in_job(0, 2);
    stub_silence(context, 1, 2);
    ck_assert(liveness_node_silent(context, 1));
    ck_assert_int_eq(context->job.state, JOB_JOINED);
}
END_TEST

UNIT_SUITE(liveness, heartbeats_go_to_the_candidates_alone, the_collectors_reply_names_the_absent,
           nobody_waits_for_a_node_that_the_collector_calls_absent,
           a_node_has_longer_than_a_rank_so_that_its_deputy_can_speak,
           a_node_that_returns_is_not_silent_but_stays_absent,
           the_next_candidate_takes_over_and_tells_the_last,
           a_member_turns_to_the_first_candidate_that_replies,
           a_collector_that_was_passed_over_yields_for_good,
           a_deputy_leaves_collecting_to_another_node, the_job_is_lost_when_no_candidate_replies,
           a_collector_that_hears_none_of_several_nodes_has_lost_the_job,
           a_collector_that_misses_its_only_partner_blames_that)
