#include "checks/node_run.h"

#include "base/clock.h"
#include "base/text.h"
#include "checks/measured.h"

void rig_order_hand(const struct rig *rig, struct hand *hand, const struct gpu *gpu,
                    enum check_id check, json_t *order)
{
    const struct settings *settings = &rig->node->settings;
    double deadline = settings_step_deadline(settings);
    if (check == CHECK_CONTEXT || check == CHECK_THREADS)
        deadline = settings_start_deadline(settings);
    else if (check == CHECK_NCCL || check == CHECK_NIC)
        deadline = settings_nccl_deadline(settings);
    json_t *wrapped = json_pack("{siso}", "check", check, "order", order ? order : json_object());
    if (hand_needs_briefing(hand)) {
        json_object_set_new(wrapped, "uuid", json_string(text_or(gpu->uuid, "")));
        json_object_set_new(wrapped, "cpus", json_string(text_or(gpu->locality.cpus, "")));
        json_object_set_new(wrapped, "settings", layout_encode(&settings_layout, settings));
    }
    hand_order(hand, "check", wrapped, deadline);
}

void rig_record_loss(const struct hand *hand, struct result *result)
{
    struct result loss = {0};
    layout_copy(&failure_layout, hand_failure(hand), &loss.failure);
    if (loss.failure.kind == FAILURE_NONE)
        result_skip(&loss, OUTCOME_NOT_RUN, "its rank stopped answering");
    else
        loss.outcome = OUTCOME_FAILED;
    result_combine(result, &loss);
    layout_release(&result_layout, &loss);
}

void station_halt(struct station *station, const char *format, ...)
{
    if (station->halted)
        return;
    va_list args;
    va_start(args, format);
    station->halted = xvasprintf(format, args);
    va_end(args);
    if (station->hand)
        hand_dismiss(station->hand);
}

void station_order(const struct rig *rig, struct station *station, enum check_id check,
                   json_t *order)
{
    station->ordered = check;
    station->ordered_at = clock_now();
    if (station->halted)
        json_decref(order);
    else
        rig_order_hand(rig, station->hand, station->gpu, check, order);
}

static void record_measured(struct station *station, const struct measured *measured)
{
    struct gpu *gpu = station->gpu;
    result_combine(&gpu->checks[station->ordered], &measured->result);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        metric_keep_best(metric, &gpu->metrics[metric], measured->metrics[metric]);
    if (measured->halt)
        station_halt(station, "the %s check failed", check_name(station->ordered));
}

static void update(const struct layout *layout, const json_t *news, void *object)
{
    if (!news)
        return;
    layout_release(layout, object);
    layout_decode(layout, news, object, &(struct error){0});
}

json_t *station_collect(struct station *station)
{
    struct result *result = &station->gpu->checks[station->ordered];
    if (station->halted) {
        result_combine(result,
                       &(struct result){.outcome = OUTCOME_NOT_RUN, .reason = station->halted});
        return NULL;
    }
    json_t *reply = hand_await(station->hand);
    if (!reply) {
        rig_record_loss(station->hand, result);
        result->seconds += clock_now() - station->ordered_at;
        station_halt(station, "its worker was lost in the %s check", check_name(station->ordered));
        return NULL;
    }
    struct measured measured = {0};
    layout_decode(&measured_layout, reply, &measured, &(struct error){0});
    record_measured(station, &measured);
    update(&inventory_layout, json_object_get(reply, "inventory"), &station->gpu->inventory);
    update(&coverage_layout, json_object_get(reply, "coverage"), &station->gpu->coverage);
    layout_release(&measured_layout, &measured);
    json_t *answer = json_incref(json_object_get(reply, "answer"));
    json_decref(reply);
    return answer;
}

void rig_run_together(struct rig *rig, enum check_id check, json_t *order)
{
    LIST_EACH(struct station, station, rig->stations)
        station_order(rig, station, check, json_incref(order));
    LIST_EACH(struct station, station, rig->stations)
        json_decref(station_collect(station));
    json_decref(order);
}

void rig_run_in_turn(struct rig *rig, enum check_id check, json_t *order)
{
    LIST_EACH(struct station, station, rig->stations) {
        station_order(rig, station, check, json_incref(order));
        json_decref(station_collect(station));
    }
    json_decref(order);
}

void rig_dismiss_all(const struct rig *rig)
{
    LIST_EACH(struct station, station, rig->stations)
        if (station->hand)
            hand_dismiss(station->hand);
    for (size_t i = 0; i < rig->node->ranks.count; i++)
        if (rig->scouts[i])
            hand_dismiss(rig->scouts[i]);
}
