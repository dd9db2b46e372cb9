#include "runtime/liveness.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "runtime/context.h"

/* A node gets longer than a rank, so that its deputy can speak up in time. */
static const double NODE_PATIENCE = 1.5;

const struct schema node_heartbeat_schema =
    MESSAGE_SCHEMA(node_heartbeat, MESSAGE_FIELD(struct node_heartbeat, node),
                   MESSAGE_FIELD(struct node_heartbeat, from_deputy));
const struct schema heartbeat_reply_schema =
    MESSAGE_SCHEMA(heartbeat_reply, MESSAGE_FIELD(struct heartbeat_reply, node),
                   MESSAGE_FIELD(struct heartbeat_reply, collector),
                   MESSAGE_VALUES(struct heartbeat_reply, absent));

static int node_count(const struct run_context *context)
{
    return (int)context->job.layout.nodes.count;
}

static int candidate_count(const struct run_context *context)
{
    return MIN(node_count(context), COLLECTOR_CANDIDATES);
}

/* NULL while this rank is not watching, and for a node that is not in the job. */
static struct node_contact *contact_of(const struct run_context *context, int node)
{
    const struct liveness *liveness = &context->liveness;
    bool known = liveness->watching && liveness->nodes && node >= 0 && node < node_count(context);
    return known ? &liveness->nodes[node] : NULL;
}

bool liveness_collecting(const struct run_context *context)
{
    if (!node_count(context))
        return context->job.launched_rank <= 0;
    return context->liveness.collector == context->job.layout.node;
}

bool liveness_node_absent(const struct run_context *context, int node)
{
    const struct node_contact *contact = contact_of(context, node);
    return context->job.state != JOB_JOINED || !contact || contact->absent;
}

bool liveness_node_silent(const struct run_context *context, int node)
{
    const struct node_contact *contact = contact_of(context, node);
    return contact && contact->silent;
}

void liveness_node_finished(struct run_context *context, int node)
{
    struct node_contact *contact = contact_of(context, node);
    if (contact)
        contact->absent = true;
}

static void reply_to(struct run_context *context, int node)
{
    struct heartbeat_reply reply = {context->job.layout.node, context->liveness.collector, {0}};
    const struct node_contact *nodes = context->liveness.nodes;
    /* An absent node waits for no other. Near the end of a large job, most are absent. */
    for (int i = 0; liveness_collecting(context) && i < node_count(context); i++)
        if (nodes[i].absent && (i == node || !nodes[node].absent))
            *LIST_ADD(reply.absent) = i;
    job_post(context, node, message_pack(&heartbeat_reply_schema, &reply));
    free(reply.absent.at);
}

void liveness_take_heartbeat(void *run_context, const void *message, void *unused)
{
    (void)unused;
    const struct node_heartbeat *heartbeat = message;
    struct node_contact *contact = contact_of(run_context, heartbeat->node);
    if (!contact)
        return;
    contact->heard_at = clock_attentive();
    contact->absent |= heartbeat->from_deputy;
    reply_to(run_context, heartbeat->node);
}

/* Those who are passed over are told, so that one which comes back does not report too. */
static void pass_collecting_to(struct run_context *context, int successor)
{
    struct liveness *liveness = &context->liveness;
    while (liveness->collector < successor)
        liveness->nodes[liveness->collector++].absent = true;
    for (int node = 0; liveness_collecting(context) && node < successor; node++)
        reply_to(context, node);
}

void liveness_take_reply(void *run_context, const void *message, void *unused)
{
    (void)unused;
    struct run_context *context = run_context;
    const struct heartbeat_reply *reply = message;
    struct node_contact *contact = contact_of(context, reply->node);
    if (!contact)
        return;
    contact->heard_at = contact->replied_at = clock_attentive();
    if (reply->collector > context->liveness.collector &&
        reply->collector < candidate_count(context))
        pass_collecting_to(context, reply->collector);
    LIST_EACH(const int, node, reply->absent)
        liveness_node_finished(context, *node);
}

static void send_heartbeats(struct run_context *context, double now)
{
    struct liveness *liveness = &context->liveness;
    struct node_heartbeat heartbeat = {context->job.layout.node, liveness->deputy};
    liveness->next_beat_at = now + context->silence_deadline / BEATS_PER_DEADLINE;
    for (int node = liveness->collector; node < candidate_count(context); node++)
        if (node != heartbeat.node)
            job_post(context, node, message_pack(&node_heartbeat_schema, &heartbeat));
}

/* `count` is how many of the first nodes were asked. */
static void lose_job(struct run_context *context, int count, double deadline)
{
    const char **hosts = xcalloc(count, sizeof *hosts);
    size_t others = 0;
    for (int node = 0; node < count; node++)
        if (node != context->job.layout.node)
            hosts[others++] = context->job.layout.nodes.at[node].host;
    char *list = hostlist_compress(hosts, others), *call = xasprintf("a message to %s", list);
    job_lose(context, failure_of_hang(call, deadline));
    free(call);
    free(list);
    free(hosts);
}

static bool can_collect(const struct run_context *context, int node, double now)
{
    const struct liveness *liveness = &context->liveness;
    if (node == context->job.layout.node)
        return !liveness->deputy || node_count(context) == 1;
    return now - liveness->nodes[node].replied_at <= context->silence_deadline;
}

static void watch_collector(struct run_context *context, double now)
{
    int collector = context->liveness.collector, successor = collector;
    while (successor < candidate_count(context) && !can_collect(context, successor, now))
        successor++;
    if (successor == collector)
        return;
    if (successor == candidate_count(context))
        lose_job(context, successor, context->silence_deadline);
    else
        pass_collecting_to(context, successor);
}

static void watch_nodes(struct run_context *context, double now)
{
    double deadline = NODE_PATIENCE * context->silence_deadline;
    int silent = 0, others = node_count(context) - 1;
    for (int i = 0; i <= others; i++) {
        struct node_contact *node = &context->liveness.nodes[i];
        node->silent = i != context->job.layout.node && now - node->heard_at > deadline;
        node->absent |= node->silent;
        silent += node->silent;
    }
    /* That says more about our own link than about each of them. */
    if (others > 1 && silent == others)
        lose_job(context, node_count(context), deadline);
}

void liveness_poll(struct run_context *context)
{
    struct liveness *liveness = &context->liveness;
    double now = clock_attentive();
    if (!liveness->watching || context->job.state != JOB_JOINED || context->ranks.retired)
        return;
    if (!liveness->nodes) {
        liveness->nodes = xcalloc(node_count(context), sizeof *liveness->nodes);
        for (int i = 0; i < node_count(context); i++)
            liveness->nodes[i] = (struct node_contact){.heard_at = now, .replied_at = now};
    }
    if (now >= liveness->next_beat_at)
        send_heartbeats(context, now);
    watch_collector(context, now);
    if (liveness_collecting(context) && context->job.state == JOB_JOINED)
        watch_nodes(context, now);
}
