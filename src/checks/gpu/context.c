#include "checks/gpu/context.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "host/affinity.h"

static struct bench own;

static void take_post(const json_t *order)
{
    own.uuid = xstrdup(json_string_value(json_object_get(order, "uuid")));
    layout_decode(&settings_layout, json_object_get(order, "settings"), &own.settings,
                  &(struct error){0});
    affinity_move_to(json_string_value(json_object_get(order, "cpus")));
}

/* After a failed call. A sticky error comes back from every later one. */
static bool can_go_on(void)
{
    bool sound = own.lane.tallies && lane_forget(&own.lane) == 0 && lane_wait(&own.lane) == 0;
    struct failure repeated = call_take_failure();
    layout_release(&failure_layout, &repeated);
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

json_t *bench_task(const json_t *order)
{
    if (!own.uuid)
        take_post(order);
    enum check_id id = json_integer_value(json_object_get(order, "check"));
    struct measured *measured = &own.measured;
    measured->result.outcome = OUTCOME_PASSED;

    json_t *answer = json_object();
    double began = clock_now();
    int status = checks[id]->run(&own, json_object_get(order, "order"), answer);
    /* Also one that the check overlooked, in its clean-up say. */
    struct failure failure = call_take_failure();
    if (status < 0 || failure.kind != FAILURE_NONE) {
        result_fail(&measured->result, failure);
        measured->halt |= id == CHECK_CONTEXT || !can_go_on();
    }
    measured->result.seconds = clock_now() - began;

    json_t *reply = layout_encode(&measured_layout, measured);
    drop_old_news(reply);
    json_object_set_new(reply, "answer", answer);
    layout_release(&result_layout, &measured->result);
    memset(measured->metrics, 0, sizeof measured->metrics);
    return reply;
}

void bench_record(struct bench *bench, enum metric_id metric, double value)
{
    if (bench->measured.result.outcome != OUTCOME_FAILED && isfinite(value))
        bench->measured.metrics[metric] = fact_of(value);
}
