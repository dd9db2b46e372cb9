#include "checks/monitor/readers.h"

#include <stdlib.h>

#include "base/text.h"
#include "device/nvidia/nvml.h"
#include "model/readings.h"

static const struct gpu *granted_gpu_at(const struct node *node, pci_address bus_id)
{
    LIST_EACH(const struct gpu, gpu, node->gpus)
        if (gpu->bus_id == bus_id)
            return gpu;
    return NULL;
}

static void ask(const struct observers *observers, struct observer *observer)
{
    const struct node *node = observers->node;
    bool survey = observers->step == STEP_SURVEY;
    json_t *cards = json_array();
    LIST_EACH(const pci_address, bus_id, observer->cards) {
        const struct gpu *gpu = granted_gpu_at(node, *bus_id);
        if (!gpu && !survey)
            continue;
        json_t *card = json_pack("{sI}", "address", (json_int_t)*bus_id);
        if (gpu && observer->replacement)
            json_object_set_new(card, "state", layout_encode(&device_state_layout, &gpu->state));
        json_array_append_new(cards, card);
    }
    double deadline =
        survey ? settings_start_deadline(&node->settings) : settings_step_deadline(&node->settings);
    hand_order(observer->hand, "watch",
               json_pack("{siso}", "step", observers->step, "cards", cards), deadline);
    observer->asked = true;
}

static struct observer *hire(struct observers *observers, int local_rank)
{
    struct observer *observer = LIST_ADD(observers->all);
    observer->hand = crew_hire(local_rank, NULL);
    observer->local_rank = local_rank;
    return observer;
}

void observers_survey(struct observers *observers, int local_rank)
{
    observers->step = STEP_SURVEY;
    struct observer *observer = hire(observers, local_rank);
    LIST_EACH(const struct bus_gpu, gpu, observers->node->system.bus_gpus)
        if (text_equal(gpu->driver, "nvidia") && gpu->reach != REACH_SHOWN)
            *LIST_ADD(observer->cards) = gpu->bus_id;
    ask(observers, observer);
}

void observers_order(struct observers *observers, enum watch_step step)
{
    observers->step = step;
    observers->samples.count = 0;
    LIST_EACH(struct observer, observer, observers->all)
        if (observer->cards.count)
            ask(observers, observer);
}

bool observers_ready(const struct observers *observers)
{
    LIST_EACH(const struct observer, observer, observers->all)
        if (observer->asked && (!hand_ready(observer->hand) || hand_lost(observer->hand)))
            return false;
    return true;
}

/* Of the cards that it was asked to survey, it goes on with those that it was first to find. */
static void take_survey(struct node *node, struct observer *observer, const json_t *answer)
{
    struct system found = {0};
    layout_decode(&system_layout, json_object_get(answer, "system"), &found, &(struct error){0});
    observer->cards.count = 0;
    LIST_EACH(const struct bus_gpu, gpu, found.bus_gpus) {
        const struct bus_gpu *known = system_find_gpu(&node->system, gpu->bus_id);
        if (gpu->reach == REACH_SHOWN && (!known || known->reach != REACH_SHOWN))
            *LIST_ADD(observer->cards) = gpu->bus_id;
    }
    merge_system(&node->system, &found);
    layout_release(&system_layout, &found);
}

static void take_answer(struct observers *observers, struct observer *observer,
                        const json_t *answer)
{
    if (observers->step == STEP_SURVEY)
        take_survey(observers->node, observer, answer);
    size_t i;
    const json_t *json;
    json_array_foreach(json_object_get(answer, "gpus"), i, json) {
        struct gpu gpu = {0};
        layout_decode(&gpu_layout, json, &gpu, &(struct error){0});
        if (gpu.series.count)
            *LIST_ADD(observers->samples) = (struct card_sample){gpu.bus_id, gpu.series.at[0]};
        merge_gpu(observers->node, &gpu);
        layout_release(&gpu_layout, &gpu);
    }
    if (!observer->cards.count)
        hand_dismiss(observer->hand);
}

/* A hang in a call about one GPU is that GPU's; any other loss says nothing about the GPUs. */
static void give_up_on(struct node *node, pci_address bus_id, const struct failure *failure,
                       bool culprit)
{
    struct result result = {.outcome = OUTCOME_FAILED, .failure = *failure};
    if (!culprit || failure->kind != FAILURE_HANG) {
        char *seen = failure->kind ? failure_describe(failure) : NULL;
        result = (struct result){0};
        result_skip(&result, OUTCOME_NOT_RUN, "%s", text_or(seen, "its rank stopped answering"));
        free(seen);
    }
    merge_state_result(node, bus_id, &result);
    free(result.reason);
}

static void recover(struct observers *observers, size_t index)
{
    struct observer lost = observers->all.at[index];
    observers->all.at[index].cards = (address_list){0};
    hand_dismiss(lost.hand);
    struct node *node = observers->node;
    struct failure failure = {0};
    layout_copy(&failure_layout, hand_failure(lost.hand), &failure);
    pci_address culprit = nvml_take_address(failure.call);
    /* With no call under way, something outside stopped or killed the worker. */
    bool hopeful = failure.kind && !lost.replacement && (culprit || !failure.call);

    if (!culprit && failure.call && !node->system.nvml_failure.kind)
        layout_copy(&failure_layout, &failure, &node->system.nvml_failure);
    LIST_EACH(const pci_address, bus_id, lost.cards) {
        if (*bus_id == culprit || !hopeful) {
            give_up_on(node, *bus_id, &failure, *bus_id == culprit);
            continue;
        }
        struct observer *observer = hire(observers, lost.local_rank);
        observer->replacement = true;
        *LIST_ADD(observer->cards) = *bus_id;
        ask(observers, observer);
    }
    free(lost.cards.at);
    layout_release(&failure_layout, &failure);
}

void observers_collect(struct observers *observers)
{
    /* The list grows on the way. */
    for (size_t i = 0; i < observers->all.count; i++) {
        struct observer *observer = &observers->all.at[i];
        if (!observer->asked)
            continue;
        observer->asked = false;
        json_t *answer = hand_await(observer->hand);
        if (answer)
            take_answer(observers, observer, answer);
        else
            recover(observers, i);
        json_decref(answer);
    }
}

void observers_dismiss(struct observers *observers)
{
    LIST_EACH(struct observer, observer, observers->all) {
        hand_dismiss(observer->hand);
        free(observer->cards.at);
    }
    free(observers->all.at);
    free(observers->samples.at);
    *observers = (struct observers){.node = observers->node};
}
