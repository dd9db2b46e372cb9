#include "checks/gpu/context.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "host/affinity.h"

static struct check_context own;

static void configure(struct check_context *context, const json_t *order)
{
    context->uuid = xstrdup(json_string_value(json_object_get(order, "uuid")));
    schema_decode(&settings_schema, json_object_get(order, "settings"), &context->settings,
                  &(struct error){0});
    affinity_move_to(json_string_value(json_object_get(order, "cpus")));
}

/* After a failed call. A sticky error comes back from every later one. */
static bool can_go_on(struct gpu_stream *stream)
{
    bool sound = stream->tallies && stream_forget(stream) == 0 && stream_wait(stream) == 0;
    struct failure repeated = call_take_failure();
    schema_release(&failure_schema, &repeated);
    return sound;
}

/* A node's peer copies take a thousand orders, and unchanged members would fill the replies. */
static void omit_if_unchanged(json_t *reply, const char *key, json_t **sent)
{
    json_t *now = json_object_get(reply, key);
    if (json_equal(now, *sent)) {
        json_object_del(reply, key);
    } else {
        json_decref(*sent);
        *sent = json_incref(now);
    }
}

json_t *context_task(const json_t *order)
{
    struct check_context *context = &own;
    if (!context->uuid)
        configure(context, order);
    enum check_id id = json_integer_value(json_object_get(order, "check"));
    struct measured *measured = &context->measured;
    measured->result.outcome = OUTCOME_PASSED;

    json_t *answer = json_object();
    double began = clock_now();
    int status = checks[id]->on_worker(context, json_object_get(order, "order"), answer);
    /* Also one that the check overlooked, in its clean-up say. */
    struct failure failure = call_take_failure();
    if (status < 0 || failure.kind != FAILURE_NONE) {
        result_fail(&measured->result, failure);
        measured->halt |= id == CHECK_CONTEXT || !can_go_on(&context->stream);
    }
    measured->result.seconds = clock_now() - began;

    json_t *reply = schema_encode(&measured_schema, measured);
    omit_if_unchanged(reply, "inventory", &context->sent_inventory);
    omit_if_unchanged(reply, "coverage", &context->sent_coverage);
    json_object_set_new(reply, "answer", answer);
    schema_release(&result_schema, &measured->result);
    memset(measured->metrics, 0, sizeof measured->metrics);
    return reply;
}

void *context_state(struct check_context *context, enum check_id check, size_t size)
{
    if (!context->states[check])
        context->states[check] = xcalloc(1, size);
    return context->states[check];
}

void context_record(struct check_context *context, enum metric_id metric, double value)
{
    if (context->measured.result.outcome != OUTCOME_FAILED && isfinite(value))
        context->measured.metrics[metric] = fact_of(value);
}
