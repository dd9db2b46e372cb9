/* The test's process is node 0 of a healthy job of three. */
#include "app/collector.h"
#include "stub_context.h"
#include "support/judged.h"
#include "support/synthetic.h"
#include "unit.h"

enum {
    NODES = 3
};

static struct run_context *context;
static struct collector collector;
static struct node *nodes; /* each one's own record */

static void begin_job(void)
{
    context = stub_context_in_job(0, NODES);
    nodes = synthetic_record((struct synthetic){.nodes = NODES, .gpus = 2}).nodes.at;
}

/* Takes the record. */
static void hear_update(int node, struct node_update update)
{
    stub_hear(context, node, &node_update_schema, &update);
    json_decref(update.record);
    collector_receive(&collector, context);
}

static json_t *record_of(int node)
{
    return message_pack(&node_schema, &nodes[node]);
}

static void hear_interim(int node)
{
    hear_update(node, (struct node_update){.record = record_of(node)});
}

static void hear_final(int node)
{
    hear_update(node, (struct node_update){.record = record_of(node), .final = true});
}

static void hear_unreadable_final(int node)
{
    json_t *record = record_of(node);
    json_object_set_new(json_object_get(record, "node"), "gpus", json_true());
    hear_update(node, (struct node_update){.record = record, .final = true});
}

static const struct record *assemble(void)
{
    return collector_assemble(&collector, context, &nodes[0]);
}

static const struct node *assembled(int node)
{
    return &assemble()->nodes.at[node];
}

START_TEST(the_job_is_complete_with_the_last_final_record)
{
    begin_job();
    ck_assert(!collector_complete(&collector, context));
    hear_final(2);
    hear_interim(1);
    ck_assert(!collector_complete(&collector, context));
    ck_assert(liveness_node_absent(context, 2) && !liveness_node_absent(context, 1));
    hear_final(1);
    ck_assert(collector_complete(&collector, context));

    ck_assert_str_eq(judged(assemble()), "pass");
    ck_assert(!collector_found_silence(&collector));
    for (int node = 0; node < NODES; node++)
        ck_assert_str_eq(assembled(node)->host, nodes[node].host);
}
END_TEST

START_TEST(a_lone_node_is_complete_by_itself)
{
    context = stub_context();
    ck_assert(collector_complete(&collector, context));
    const struct record *record =
        collector_assemble(&collector, context, &(struct node){.host = "alone"});
    ck_assert_uint_eq(record->nodes.count, 1);
    ck_assert_str_eq(record->nodes.at[0].host, "alone");
}
END_TEST

START_TEST(an_update_replaces_the_whole_of_the_last)
{
    begin_job();
    nodes[1].interruption = "for now";
    hear_interim(1);
    ck_assert_str_eq(assembled(1)->interruption, "for now");

    collector.changed = false;
    collector_receive(&collector, context);
    ck_assert(!collector.changed);
    nodes[1].interruption = NULL;
    hear_interim(1);
    ck_assert(collector.changed);
    ck_assert_ptr_null(assembled(1)->interruption);
    ck_assert_uint_eq(assembled(1)->gpus.count, 2);
}
END_TEST

START_TEST(only_a_final_record_counts_as_unsaved)
{
    begin_job();
    hear_update(1, (struct node_update){.record = record_of(1), .unsaved = true});
    ck_assert(!collector.unsaved);
    hear_update(1, (struct node_update){.record = record_of(1), .final = true, .unsaved = true});
    hear_final(2);
    ck_assert(collector.unsaved);
}
END_TEST

START_TEST(an_unreadable_record_leaves_the_last_one_unable_to_pass)
{
    begin_job();
    hear_final(2);
    hear_interim(1);
    ck_assert_str_eq(judged(assemble()), "pass");
    hear_unreadable_final(1);
    ck_assert(collector_complete(&collector, context));
    ck_assert_str_eq(judged(assemble()), "incomplete");
    ck_assert_contains(judged_evidence(assemble()),
                       "its record could not be read: node.gpus: expected an array");
    ck_assert_uint_eq(assembled(1)->gpus.count, 2);
}
END_TEST

START_TEST(a_node_with_no_readable_record_is_named_and_cannot_pass)
{
    begin_job();
    hear_final(2);
    hear_update(1, (struct node_update){.final = true});
    ck_assert_str_eq(judged(assemble()), "incomplete");
    ck_assert_str_eq(assembled(1)->host, "n1");
}
END_TEST

START_TEST(an_unreadable_update_is_taken_as_the_last)
{
    begin_job();
    hear_final(2);
    hear_interim(1);
    json_t *update = json_pack("{s{sosi}}", "node_update", "record", record_of(1), "final", 1);
    event_loop_deliver(context, 1, update);
    json_decref(update);
    collector_receive(&collector, context);
    ck_assert(collector_complete(&collector, context));
    ck_assert_str_eq(judged(assemble()), "incomplete");
}
END_TEST

START_TEST(a_node_that_never_reported_is_filled_in)
{
    begin_job();
    text_set(&nodes[0].launch.job_id, "77");
    hear_final(1);
    ck_assert_str_eq(judged(assemble()), "incomplete");
    ck_assert(!collector_found_silence(&collector));

    stub_silence(context, 2, 2);
    ck_assert(collector_complete(&collector, context));
    ck_assert_contains(judged(assemble()), "node-silent n2");
    ck_assert_contains(judged_evidence(assemble()), "The node never reported.");
    ck_assert(collector_found_silence(&collector));
    ck_assert_str_eq(assembled(2)->launch.job_id, "77");
    ck_assert_double_eq(assembled(2)->started, nodes[0].started);
}
END_TEST

START_TEST(a_silent_node_keeps_its_results_and_may_return)
{
    begin_job();
    hear_final(1);
    hear_interim(2);
    stub_silence(context, 2, 2);
    ck_assert_contains(judged(assemble()), "node-silent n00003");
    ck_assert_uint_eq(assembled(2)->gpus.count, 2);

    stub_hear(context, 2, &node_heartbeat_schema, &(struct node_heartbeat){.node = 2});
    liveness_poll(context);
    ck_assert(!collector_complete(&collector, context));
    hear_final(2);
    ck_assert_str_eq(judged(assemble()), "pass");
}
END_TEST

START_TEST(a_silent_rank_counts_as_silence)
{
    begin_job();
    nodes[1].ranks.at[1].silent = true;
    hear_final(1);
    ck_assert(collector_found_silence(&collector));
}
END_TEST

/* What a node sends just before it gives MPI device buffers. */
START_TEST(a_node_that_falls_silent_on_device_buffers_is_silent_too)
{
    begin_job();
    nodes[1].finished = false;
    nodes[1].links.device_mpi.under_way = true;
    hear_interim(1);
    context->job.under_test = true;
    context->liveness.nodes[1].silent = true;
    ck_assert(assembled(1)->silent && !assembled(1)->finished);
}
END_TEST

UNIT_SUITE(collector, the_job_is_complete_with_the_last_final_record,
           a_lone_node_is_complete_by_itself, an_update_replaces_the_whole_of_the_last,
           only_a_final_record_counts_as_unsaved,
           an_unreadable_record_leaves_the_last_one_unable_to_pass,
           a_node_with_no_readable_record_is_named_and_cannot_pass,
           an_unreadable_update_is_taken_as_the_last, a_node_that_never_reported_is_filled_in,
           a_silent_node_keeps_its_results_and_may_return, a_silent_rank_counts_as_silence,
           a_node_that_falls_silent_on_device_buffers_is_silent_too)
