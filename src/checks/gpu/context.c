#include "checks/gpu/context.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "host/affinity.h"

static struct check_context own;

static void take_post(const json_t *order)
{
    own.uuid = xstrdup(json_string_value(json_object_get(order, "uuid")));
    schema_decode(&settings_schema, json_object_get(order, "settings"), &own.settings,
                  &(struct error){0});
    affinity_move_to(json_string_value(json_object_get(order, "cpus")));
}

/* After a failed call. A sticky error comes back from every later one. */
static bool can_go_on(void)
{
    bool sound =
        own.stream.tallies && stream_forget(&own.stream) == 0 && stream_wait(&own.stream) == 0;
    struct failure repeated = call_take_failure();
    schema_release(&failure_schema, &repeated);
    return sound;
}

/* A node's peer copies take a thousand orders, and these would be most of each reply. */
static void drop_old_news(json_t *reply)
{
    static const char *const lasting[] = {"inventory", "coverage"};
    static json_t *sent[COUNT_OF(lasting)];
    for (size_t i = 0; i < COUNT_OF(lasting); i++) {
        json_t *now = json_object_get(reply, lasting[i]);
        if (json_equal(now, sent[i])) {
            json_object_del(reply, lasting[i]);
        } else {
            json_decref(sent[i]);
            sent[i] = json_incref(now);
        }
    }
}

json_t *context_task(const json_t *order)
{
    if (!own.uuid)
        take_post(order);
    enum check_id id = json_integer_value(json_object_get(order, "check"));
    struct measured *measured = &own.measured;
    measured->result.outcome = OUTCOME_PASSED;

    json_t *answer = json_object();
    double began = clock_now();
    int status = checks[id]->on_worker(&own, json_object_get(order, "order"), answer);
    /* Also one that the check overlooked, in its clean-up say. */
    struct failure failure = call_take_failure();
    if (status < 0 || failure.kind != FAILURE_NONE) {
        result_fail(&measured->result, failure);
        measured->halt |= id == CHECK_CONTEXT || !can_go_on();
    }
    measured->result.seconds = clock_now() - began;

    json_t *reply = schema_encode(&measured_schema, measured);
    drop_old_news(reply);
    json_object_set_new(reply, "answer", answer);
    schema_release(&result_schema, &measured->result);
    memset(measured->metrics, 0, sizeof measured->metrics);
    return reply;
}

void context_record(struct check_context *context, enum metric_id metric, double value)
{
    if (context->measured.result.outcome != OUTCOME_FAILED && isfinite(value))
        context->measured.metrics[metric] = fact_of(value);
}
