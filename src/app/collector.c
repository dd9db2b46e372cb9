#include "app/collector.h"

#include <stdlib.h>
#include <sys/param.h>

const struct schema node_update_schema = MESSAGE_SCHEMA(
    node_update, MESSAGE_FIELD(struct node_update, record),
    MESSAGE_FIELD(struct node_update, final), MESSAGE_FIELD(struct node_update, unsaved));

/* The job has one node until MPI says otherwise. */
static void make_room(struct collector *collector, const struct run_context *context)
{
    size_t count = MAX(context->job.layout.nodes.count, 1);
    if (collector->all.nodes.count == count)
        return;
    schema_release(&record_schema, &collector->all);
    while (collector->all.nodes.count < count)
        LIST_ADD(collector->all.nodes);
    free(collector->is_final);
    collector->is_final = xcalloc(count, sizeof *collector->is_final);
}

/* If the new record does not decode, the old one stays, and cannot pass. */
static void store(struct node *node, const json_t *record, struct failure *failure)
{
    struct node fresh = {0};
    if (message_unpack(record, &node_schema, &fresh, failure) == 0) {
        schema_release(&node_schema, node);
        *node = fresh;
        return;
    }
    node->finished = false;
    text_set(&node->interruption, "its record could not be read: %s", failure->detail);
}

void collector_receive(struct collector *collector, struct run_context *context)
{
    int index = ANY_NODE;
    for (json_t *message; (message = inbox_take(context, &index, &node_update_schema));
         index = ANY_NODE) {
        struct node_update update = {0};
        struct failure failure = {0};
        make_room(collector, context);
        if (message_unpack(message, &node_update_schema, &update, &failure) < 0)
            update.final = true;
        store(&collector->all.nodes.at[index], update.record, &failure);
        collector->changed = true;
        collector->is_final[index] = update.final;
        if (update.final) {
            collector->unsaved |= update.unsaved;
            liveness_node_finished(context, index);
        }
        schema_release(&failure_schema, &failure);
        schema_release(&node_update_schema, &update);
        json_decref(message);
    }
}

bool collector_complete(struct collector *collector, const struct run_context *context)
{
    make_room(collector, context);
    for (int i = 0; i < (int)collector->all.nodes.count; i++)
        if (i != context->job.layout.node && !collector->is_final[i] &&
            !liveness_node_silent(context, i))
            return false;
    return true;
}

static void fill_in(struct node *node, const struct run_context *context, int index,
                    const struct node *own)
{
    if (!node->host) {
        node->host = xstrdup(context->job.layout.nodes.at[index].host);
        node->started = own->started;
        node->settings = own->settings;
        node->launch.job_id = xstrdup(own->launch.job_id);
        schema_copy(&joined_job_schema, &own->launch.joined, &node->launch.joined);
    }
    node->silent = liveness_node_silent(context, index);
}

struct record *collector_assemble(struct collector *collector, const struct run_context *context,
                                  const struct node *own)
{
    make_room(collector, context);
    for (int i = 0; i < (int)collector->all.nodes.count; i++)
        if (i != context->job.layout.node)
            fill_in(&collector->all.nodes.at[i], context, i, own);

    /* Through JSON like the others, so that it is judged just as it will be saved. */
    json_t *record = message_pack(&node_schema, own);
    struct failure failure = {0};
    store(&collector->all.nodes.at[context->job.layout.node], record, &failure);
    schema_release(&failure_schema, &failure);
    json_decref(record);
    return &collector->all;
}

bool collector_found_silence(const struct collector *collector)
{
    LIST_EACH(const struct node, node, collector->all.nodes) {
        if (node->silent)
            return true;
        LIST_EACH(const struct rank, rank, node->ranks)
            if (rank->silent)
                return true;
    }
    return false;
}
