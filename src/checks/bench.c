#include "checks/bench.h"

#include <string.h>

#include "topo/affinity.h"
#include "util/clock.h"

static struct bench bench;

static void take_post(const json_t *order)
{
    bench.uuid = xstrdup(json_string_value(json_object_get(order, "uuid")));
    layout_decode(&settings_layout, json_object_get(order, "settings"), &bench.settings,
                  &(struct error){0});
    affinity_move_to(json_string_value(json_object_get(order, "cpus")));
}

/* A sticky error comes back from every later call. */
static bool context_is_broken(void)
{
    call_begin("cuCtxSynchronize");
    return !bench.context || cuda.cuCtxSynchronize() != CUDA_SUCCESS;
}

json_t *bench_task(const json_t *order)
{
    if (!bench.uuid)
        take_post(order);
    enum check_id id = json_integer_value(json_object_get(order, "check"));
    struct measured *measured = &bench.measured;
    measured->result.outcome = OUTCOME_PASSED;

    json_t *answer = json_object();
    double began = clock_now();
    int status = checks[id]->run(&bench, json_object_get(order, "order"), answer);
    /* Also one that the check overlooked, in its clean-up say. */
    struct failure failure = call_take_failure();
    if (status < 0 || failure.kind != FAILURE_NONE) {
        result_fail(&measured->result, failure);
        measured->halt |= id == CHECK_CONTEXT || context_is_broken();
    }
    measured->result.seconds = clock_now() - began;

    json_t *reply = layout_encode(&measured_layout, measured);
    json_object_set_new(reply, "answer", answer);
    layout_release(&result_layout, &measured->result);
    memset(measured->metrics, 0, sizeof measured->metrics);
    return reply;
}
