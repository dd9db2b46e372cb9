/* The sustained and burn checks: all GPUs under load together, slice after slice. */
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "checks/gpu/load.h"
#include "checks/link/links.h"
#include "checks/monitor/monitor.h"
#include "checks/progress.h"
#include "checks/series.h"
#include "runtime/event_loop.h"
#include "runtime/liveness.h"
#include "runtime/mpi/job.h"

static const double SLICE_SECONDS = 1, SHORTEST_SLICE = 0.05;
enum {
    SUSTAINED_SLICES = 20
};

struct gpu_load {
    struct series series;
    double tflop, seconds;
};

struct node_load {
    struct node_run *run;
    enum check_id check;
    enum metric_id metric;
    double began_at;
    struct progress progress;
    struct gpu_load *gpus;        /* for each slot */
    struct state_sample *samples; /* likewise; of the latest slice */
};

static struct node_load begin(struct node_run *run, enum check_id check, enum metric_id metric,
                              double seconds)
{
    /* A burn's curve replaces that of the shorter load before it. */
    LIST_EACH(struct gpu_slot, slot, run->slots)
        slot->gpu->series.count = 0;
    return (struct node_load){
        .run = run,
        .check = check,
        .metric = metric,
        .began_at = clock_now(),
        .progress = {check_name(check), seconds, 0},
        .gpus = xcalloc(run->slots.count, sizeof(struct gpu_load)),
        .samples = xcalloc(run->slots.count, sizeof(struct state_sample)),
    };
}

static void end(struct node_load *load)
{
    if (liveness_collecting())
        progress_end();
    free(load->gpus);
    free(load->samples);
}

static bool any_at_work(const struct node_run *run)
{
    LIST_EACH(const struct gpu_slot, slot, run->slots)
        if (!slot->halted)
            return true;
    return false;
}

static void show_progress(struct node_load *load)
{
    double slowest = NAN, power = NAN, hottest = NAN;
    int failed = 0;
    for (size_t i = 0; i < load->run->slots.count; i++) {
        slowest = fmin(slowest, fact_or(load->samples[i].tflop_s, NAN));
        power = fmax(power, fact_or(load->samples[i].power_w, NAN));
        hottest = fmax(hottest, fact_or(load->samples[i].temperature_c, NAN));
        failed += load->run->slots.at[i].gpu->checks[load->check].outcome == OUTCOME_FAILED;
    }
    char *status = NULL;
    if (!isnan(slowest))
        text_append(&status, ", ", "%.0f TFLOP/s", slowest);
    if (!isnan(power))
        text_append(&status, ", ", "%.0f W", power);
    if (!isnan(hottest))
        text_append(&status, ", ", "%.0f C", hottest);
    text_append(&status, ", ", "%d failed here", failed);
    progress_show(&load->progress, clock_now() - load->began_at, status);
    free(status);
}

static struct fact collect_rate(struct node_load *load, size_t index, double seconds)
{
    struct gpu_slot *slot = &load->run->slots.at[index];
    json_t *answer = slot_collect(slot);
    const json_t *rate = json_object_get(answer, "tflop_s");
    struct fact fact = json_is_number(rate) ? fact_of(json_number_value(rate)) : (struct fact){0};
    json_decref(answer);
    if (fact_known(fact)) {
        struct gpu_load *gpu = &load->gpus[index];
        gpu->tflop += fact.value * seconds;
        gpu->seconds += seconds;
        slot->gpu->metrics[load->metric] = fact_of(gpu->tflop / gpu->seconds);
    }
    return fact;
}

static void run_slice(struct node_load *load, double seconds, bool last)
{
    struct node_run *run = load->run;
    size_t count = run->slots.count;
    LIST_EACH(struct gpu_slot, slot, run->slots)
        slot_order(run, slot, load->check, json_pack("{sfsb}", "seconds", seconds, "last", last));
    struct fact *rates = xcalloc(count, sizeof *rates);
    for (size_t i = 0; i < count; i++) {
        rates[i] = collect_rate(load, i, seconds);
        load->samples[i] = (struct state_sample){0};
    }
    monitor_sample(run, load->samples);
    for (size_t i = 0; i < count; i++) {
        load->samples[i].at_s = clock_now() - load->began_at;
        load->samples[i].tflop_s = rates[i];
        if (!run->slots.at[i].halted)
            series_add(&load->gpus[i].series, run->slots.at[i].gpu, &load->samples[i]);
    }
    free(rates);
    if (liveness_collecting())
        show_progress(load);
}

/* With every GPU halted, one more slice records the check as not run, with the reason. */
static void lead_sustained(struct node_run *run)
{
    struct node_load load =
        begin(run, CHECK_SUSTAINED, METRIC_SUSTAINED, SUSTAINED_SLICES * SLICE_SECONDS);
    bool last = false;
    for (int slice = 1; !last; slice++) {
        last = slice == SUSTAINED_SLICES || !any_at_work(run);
        run_slice(&load, SLICE_SECONDS, last);
    }
    end(&load);
}

/* A slice with no GPU left to load returns at once; the network's traffic keeps its pace. */
static void wait_out(double began_at, double seconds)
{
    if (clock_now() - began_at < seconds / 2)
        while (clock_now() - began_at < seconds)
            team_wait();
}

static void lead_burn(struct node_run *run)
{
    double duration = run->node->settings.burn_s;
    struct node_load load = begin(run, CHECK_BURN, METRIC_BURN, duration);
    for (bool last = false; !last;) {
        double now = clock_now(), left = load.began_at + duration - now;
        bool pointless = !any_at_work(run) && job_get()->node_count == 1;
        last = left < 1.5 * SLICE_SECONDS;
        double seconds = last ? fmax(left, SHORTEST_SLICE) : SLICE_SECONDS;
        last |= pointless;
        run_slice(&load, seconds, last);
        if (!pointless)
            wait_out(now, seconds);
        links_burn_round(run, last);
    }
    end(&load);
}

const struct check check_sustained = {
    .on_worker = load_run, .on_leader = lead_sustained, .heavy = true};
const struct check check_burn = {.on_worker = load_run, .on_leader = lead_burn, .heavy = true};
