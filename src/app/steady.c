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
static const double SUSPECT_PAUSE = 0.1;
/* No further measurement begins after this long: for each check, and for all suspects. */
static const double UNSTEADY_SECONDS = 0.5, SUSPECT_SECONDS = 5;
enum {
    UNSTEADY_ROUNDS = 2,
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

static void add_repeat(repeat_list *repeats, struct gpu_slot *slot, enum metric_id metric)
{
    if (can_repeat(slot, metric_infos[metric].check))
        *LIST_ADD(*repeats) = (struct repeat){slot, metric, slot->measurements[metric].count};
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

static repeat_list find_unsteady(const struct node_run *run)
{
    repeat_list repeats = {0};
    LIST_EACH(struct gpu_slot, slot, run->slots)
        for (int metric = 0; metric < GPU_METRIC_COUNT; metric++)
            if (is_unsteady(slot, metric))
                add_repeat(&repeats, slot, metric);
    return repeats;
}

static repeat_list find_suspects(const struct node_run *run,
                                 const struct expectations *expectations)
{
    struct record record = {.nodes = {run->node, 1}};
    expectations_apply(expectations, &record);
    struct verdict *verdict = diagnose(&record);
    repeat_list repeats = {0};
    LIST_EACH(const struct slow_figure, slow, verdict_on(verdict, run->node)->slow)
        add_repeat(&repeats, &run->slots.at[slow->gpu - run->node->gpus.at], slow->metric);
    verdict_destroy(verdict);
    return repeats;
}

/* Those of one check, up to the time `end`. */
static void measure_again(struct node_run *run, repeat_list repeats, enum check_id check,
                          double end)
{
    LIST_EACH(const struct repeat, repeat, repeats) {
        struct gpu_slot *slot = repeat->slot;
        /* One measurement may give several figures, and those of several GPUs. */
        bool done = slot->measurements[repeat->metric].count > repeat->measurements;
        if (done || metric_infos[repeat->metric].check != check || !can_repeat(slot, check) ||
            clock_attentive() > end)
            continue;
        if (checks[check]->measure_again)
            checks[check]->measure_again(run, slot, repeat->metric);
        else
            slot_run_again(run, slot, check);
    }
}

static void steady_check(struct node_run *run, enum check_id check)
{
    LIST_EACH(struct gpu_slot, slot, run->slots)
        if (can_repeat(slot, check))
            slot_run_again(run, slot, check);
    double end = clock_attentive() + UNSTEADY_SECONDS;
    for (int round = 0; round < UNSTEADY_ROUNDS; round++) {
        repeat_list unsteady = find_unsteady(run);
        measure_again(run, unsteady, check, end);
        free(unsteady.at);
    }
}

/* The checks go in reverse, since the memory that memory-bandwidth frees slows what follows it. */
void steady_figures(struct node_run *run, const struct expectations *expectations)
{
    for (int id = CHECK_COUNT - 1; id >= 0; id--)
        steady_check(run, id);
    double end = clock_attentive() + SUSPECT_SECONDS;
    for (int round = 0; round < SUSPECT_ROUNDS && clock_attentive() < end; round++) {
        repeat_list suspects = find_suspects(run, expectations);
        if (!suspects.count)
            return;
        wait_for(run->context, SUSPECT_PAUSE);
        monitor_neighbours(run);
        for (int id = CHECK_COUNT - 1; id >= 0; id--)
            measure_again(run, suspects, id, end);
        free(suspects.at);
    }
}
