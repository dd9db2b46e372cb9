/*
 * A disturbance only slows a GPU, so the best measurement counts. Any GPU may turn out a suspect
 * later, beside other runs: all are measured twice, and on for a moment if the two disagree. Those
 * that this node can already tell to be slow are measured over a second.
 */
#include "app/steady.h"

#include <stdlib.h>

#include "analysis/engine/verdict.h"
#include "base/clock.h"
#include "checks/monitor/monitor.h"

/* Two measurements agree within this share of the difference at which like parts warn. */
static const double AGREEMENT = 0.5;
static const double SUSPECT_PAUSE = 0.1, MOST_SECONDS = 5;
enum {
    UNSTEADY_ROUNDS = 3,
    SUSPECT_ROUNDS = 8,
};

struct repeat {
    struct gpu_slot *slot;
    enum metric_id metric;
    size_t measurements; /* before this round */
};
typedef LIST(struct repeat) repeat_list;

static bool can_repeat(const struct gpu_slot *slot, enum check_id check)
{
    return (check_infos[check].runs & RUNS_TWICE) && !slot->halted &&
           slot->gpu->checks[check].outcome == OUTCOME_PASSED;
}

/* The order is reversed so that device memory, which the driver's scrubbing slows most, is last. */
static void measure_all_again(struct node_run *run)
{
    LIST_EACH(struct gpu_slot, slot, run->slots)
        for (int id = CHECK_COUNT - 1; id >= 0; id--)
            if (can_repeat(slot, id))
                slot_run_again(run, slot, id);
}

static bool add_repeat(repeat_list *repeats, struct gpu_slot *slot, enum metric_id metric)
{
    if (!can_repeat(slot, metric_infos[metric].check))
        return false;
    *LIST_ADD(*repeats) = (struct repeat){slot, metric, slot->measurements[metric].count};
    return true;
}

/* Whether the figure was measured several times, and no second measurement came close to it. */
static bool is_unsteady(const struct gpu_slot *slot, enum metric_id metric)
{
    const struct tolerance *tolerance = metric_infos[metric].tolerance;
    if (!tolerance || tolerance->like.warn == 0 || slot->measurements[metric].count < 2)
        return false;
    double least = slot->gpu->metrics[metric].value * (1 - AGREEMENT * tolerance->like.warn);
    int close = 0;
    LIST_EACH(const double, value, slot->measurements[metric])
        close += *value >= least;
    return close < 2;
}

static void add_unsteady(repeat_list *repeats, const struct node_run *run)
{
    LIST_EACH(struct gpu_slot, slot, run->slots)
        for (int metric = 0; metric < GPU_METRIC_COUNT; metric++)
            if (is_unsteady(slot, metric))
                add_repeat(repeats, slot, metric);
}

/* Judges a copy of the node, which the expectations are written into. True if it added any. */
static bool add_suspects(repeat_list *repeats, const struct node_run *run,
                         const struct expectations *expectations)
{
    struct node node;
    schema_copy(&node_schema, run->node, &node);
    struct record record = {.nodes = {&node, 1}};
    expectations_apply(expectations, &record);
    struct verdict *verdict = diagnose(&record);
    bool any = false;
    LIST_EACH(const struct slow_figure, slow, verdict_on(verdict, &node)->slow)
        if (slow->gpu && slow->metric < GPU_METRIC_COUNT)
            any |= add_repeat(repeats, &run->slots.at[slow->gpu - node.gpus.at], slow->metric);
    verdict_destroy(verdict);
    schema_release(&node_schema, &node);
    return any;
}

/* One measurement may give several figures, and those of several GPUs. */
static void measure_again(struct node_run *run, const struct repeat *repeat)
{
    struct gpu_slot *slot = repeat->slot;
    enum check_id check = metric_infos[repeat->metric].check;
    if (!can_repeat(slot, check) || slot->measurements[repeat->metric].count > repeat->measurements)
        return;
    if (checks[check]->measure_again)
        checks[check]->measure_again(run, slot, repeat->metric);
    else
        slot_run_again(run, slot, check);
}

void steady_figures(struct node_run *run, const struct expectations *expectations)
{
    measure_all_again(run);
    double end = clock_attentive() + MOST_SECONDS;
    int suspect_rounds = 0, unsteady_rounds = 0;
    for (bool busy = true; busy;) {
        repeat_list repeats = {0};
        if (suspect_rounds < SUSPECT_ROUNDS && add_suspects(&repeats, run, expectations)) {
            suspect_rounds++;
            wait_for(run->context, SUSPECT_PAUSE);
            monitor_neighbours(run);
        } else if (unsteady_rounds++ < UNSTEADY_ROUNDS) {
            add_unsteady(&repeats, run);
        }
        LIST_EACH(const struct repeat, repeat, repeats)
            if (clock_attentive() < end)
                measure_again(run, repeat);
        busy = repeats.count && clock_attentive() < end;
        free(repeats.at);
    }
}
