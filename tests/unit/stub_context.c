#include "stub_context.h"

#include "stub_worker.h"
#include "unit.h"

struct run_context *stub_context(void)
{
    /* A context lasts until exit. Here the leak checker can see what it holds. */
    static struct run_context context;
    run_context_init(&context, &(struct settings){.timeout_s = LONG_DEADLINE});
    return &context;
}

struct run_context *stub_context_in_job(int node, int node_count)
{
    struct run_context *context = stub_context();
    struct job *job = &context->job;
    *job = (struct job){.state = JOB_JOINED,
                        .worker = worker_process_start((environment_list){0}),
                        .layout = {.rank = node, .size = node_count, .node = node}};
    for (int i = 0; i < node_count; i++)
        *LIST_ADD(job->layout.nodes) = (struct job_node){i, xasprintf("n%d", i)};
    worker_process_set_deadline(job->worker, LONG_DEADLINE);
    context->liveness.watching = true;
    liveness_poll(context);
    return context;
}

void stub_hear(struct run_context *context, int node, const struct schema *schema,
               const void *object)
{
    json_t *message = message_pack(schema, object);
    ck_assert(event_loop_deliver(context, node, message));
    json_decref(message);
}

void stub_silence(struct run_context *context, int node, double deadlines)
{
    struct node_contact *contact = &context->liveness.nodes[node];
    contact->heard_at -= deadlines * context->silence_deadline;
    contact->replied_at -= deadlines * context->silence_deadline;
    liveness_poll(context);
}

void stub_expect_sent(struct run_context *context, int node, const struct schema *schema,
                      void *object)
{
    json_t *message;
    while (!(message = inbox_take(context, &node, &stub_receipt_schema)))
        wait_for(context, 1e-3);
    struct stub_receipt receipt = {0};
    struct failure failure = {0};
    bool sound = message_unpack(message, &stub_receipt_schema, &receipt, &failure) == 0 &&
                 message_unpack(receipt.message, schema, object, &failure) == 0;
    ck_assert_msg(sound, "to node %d: %s", node, failure.detail);
    json_decref(receipt.message);
    json_decref(message);
}
