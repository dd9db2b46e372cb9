#include "checks/node_run.h"

#include "base/clock.h"
#include "base/text.h"
#include "checks/measured.h"

void run_order_worker(const struct node_run *run, struct worker_ref *worker, const struct gpu *gpu,
                      enum check_id check, json_t *order)
{
    const struct settings *settings = &run->node->settings;
    double deadline = settings_step_deadline(settings);
    if (check == CHECK_CONTEXT || check == CHECK_THREADS)
        deadline = settings_start_deadline(settings);
    else if (check == CHECK_NCCL || check == CHECK_NIC)
        deadline = settings_nccl_deadline(settings);
    json_t *wrapped = json_pack("{siso}", "check", check, "order", order ? order : json_object());
    if (worker_is_new(worker)) {
        json_object_set_new(wrapped, "uuid", json_string(text_or(gpu->uuid, "")));
        json_object_set_new(wrapped, "cpus", json_string(text_or(gpu->locality.cpus, "")));
        json_object_set_new(wrapped, "settings", schema_encode(&settings_schema, settings));
    }
    worker_order(worker, "check", wrapped, deadline);
}

void worker_record_loss(const struct worker_ref *worker, struct result *result)
{
    struct result loss = {0};
    schema_copy(&failure_schema, worker_failure(worker), &loss.failure);
    if (loss.failure.kind == FAILURE_NONE)
        result_skip(&loss, OUTCOME_NOT_RUN, "its rank stopped answering");
    else
        loss.outcome = OUTCOME_FAILED;
    result_combine(result, &loss);
    schema_release(&result_schema, &loss);
}

void slot_halt(struct gpu_slot *slot, const char *format, ...)
{
    if (slot->halted)
        return;
    va_list args;
    va_start(args, format);
    slot->halted = xvasprintf(format, args);
    va_end(args);
    if (slot->worker)
        worker_dismiss(slot->worker);
}

void slot_order(const struct node_run *run, struct gpu_slot *slot, enum check_id check,
                json_t *order)
{
    slot->ordered = check;
    slot->ordered_at = clock_now();
    if (slot->halted)
        json_decref(order);
    else
        run_order_worker(run, slot->worker, slot->gpu, check, order);
}

static void record_measured(struct gpu_slot *slot, const struct measured *measured)
{
    struct gpu *gpu = slot->gpu;
    result_combine(&gpu->checks[slot->ordered], &measured->result);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        metric_keep_best(metric, &gpu->metrics[metric], measured->metrics[metric]);
    if (measured->halt)
        slot_halt(slot, "the %s check failed", check_name(slot->ordered));
}

static void update(const struct schema *schema, const json_t *news, void *object)
{
    if (!news)
        return;
    schema_release(schema, object);
    schema_decode(schema, news, object, &(struct error){0});
}

json_t *slot_collect(struct gpu_slot *slot)
{
    struct result *result = &slot->gpu->checks[slot->ordered];
    if (slot->halted) {
        result_combine(result,
                       &(struct result){.outcome = OUTCOME_NOT_RUN, .reason = slot->halted});
        return NULL;
    }
    json_t *reply = worker_await(slot->worker);
    if (!reply) {
        worker_record_loss(slot->worker, result);
        result->seconds += clock_now() - slot->ordered_at;
        slot_halt(slot, "its worker was lost in the %s check", check_name(slot->ordered));
        return NULL;
    }
    struct measured measured = {0};
    schema_decode(&measured_schema, reply, &measured, &(struct error){0});
    record_measured(slot, &measured);
    update(&inventory_schema, json_object_get(reply, "inventory"), &slot->gpu->inventory);
    update(&coverage_schema, json_object_get(reply, "coverage"), &slot->gpu->coverage);
    schema_release(&measured_schema, &measured);
    json_t *answer = json_incref(json_object_get(reply, "answer"));
    json_decref(reply);
    return answer;
}

void run_on_all_gpus(struct node_run *run, enum check_id check, json_t *order)
{
    LIST_EACH(struct gpu_slot, slot, run->slots)
        slot_order(run, slot, check, json_incref(order));
    LIST_EACH(struct gpu_slot, slot, run->slots)
        json_decref(slot_collect(slot));
    json_decref(order);
}

void run_on_each_gpu(struct node_run *run, enum check_id check, json_t *order)
{
    LIST_EACH(struct gpu_slot, slot, run->slots) {
        slot_order(run, slot, check, json_incref(order));
        json_decref(slot_collect(slot));
    }
    json_decref(order);
}

void run_dismiss_workers(const struct node_run *run)
{
    LIST_EACH(struct gpu_slot, slot, run->slots)
        if (slot->worker)
            worker_dismiss(slot->worker);
    for (size_t i = 0; i < run->node->ranks.count; i++)
        if (run->enumerators[i])
            worker_dismiss(run->enumerators[i]);
}
