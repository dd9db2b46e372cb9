#include "checks/monitor/monitor.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "checks/monitor/neighbours.h"
#include "checks/monitor/readers.h"
#include "host/process.h"
#include "host/system.h"
#include "runtime/event_loop.h"
#include "runtime/mpi/job.h"

/* The other ranks wait in MPI_Init meanwhile, so a slow survey is not waited for. */
static const double LONGEST_EARLY_WAIT = 0.25;
/* How long the last program's processes get to leave: the driver takes its time over them. */
static const double LEAVING_SECONDS = 1, EXITING_SECONDS = 10, LOOK_GAP = 0.05;
/* Later in a run, the workers of the checks that span GPUs may be on a GPU too. */
enum {
    LATE_WORKERS = 2
};

struct watch {
    struct observers observers;
    double began;
    bool opened_early;
    bool looked_before;
    bool pids_recognised;
};

static void collect(struct rig *rig)
{
    struct watch *watch = rig->watch;
    observers_collect(&watch->observers);
    watch->pids_recognised |= neighbours_sift(rig);
    LIST_EACH(struct gpu, gpu, rig->node->gpus)
        gpu->checks[CHECK_STATE].seconds = clock_now() - watch->began;
}

static void take_step(struct rig *rig, enum watch_step step)
{
    observers_order(&rig->watch->observers, step);
    collect(rig);
}

void watch_begin(struct rig *rig)
{
    struct node *node = rig->node;
    rig->watch = xcalloc(1, sizeof *rig->watch);
    rig->watch->observers.node = node;
    rig->watch->began = clock_now();
    LIST_EACH(struct gpu, gpu, node->other_gpus)
        layout_release(&gpu_layout, gpu);
    node->other_gpus.count = 0;
    system_read(node);
    observers_survey(&rig->watch->observers, job_get()->local_rank);
}

/* Why the GPU must get no load, whoever uses it; or NULL. */
static const char *unfit(const struct gpu *gpu)
{
    if (gpu->checks[CHECK_STATE].outcome == OUTCOME_FAILED)
        return "the GPU does not answer NVML";
    if (fact_or(gpu->state.mig_enabled, 0) > 0 && !gpu->parent_uuid)
        return "MIG is enabled, and there is no slice (make one, or run nvidia-smi -mig 0)";
    return gpu->state.recovery ? "the driver asks for a reset" : NULL;
}

bool watch_may_open_early(struct rig *rig)
{
    struct watch *watch = rig->watch;
    while (!observers_ready(&watch->observers)) {
        if (clock_now() - watch->began > LONGEST_EARLY_WAIT)
            return false;
        team_wait();
    }
    collect(rig);
    /* The GPU that CUDA shows may not be among those that Slurm granted. */
    if (fact_or(rig->node->launch.gpus_granted, INFINITY) < (double)rig->node->other_gpus.count)
        return false;
    LIST_EACH(struct gpu, gpu, rig->node->other_gpus)
        if (unfit(gpu) || neighbours_present(gpu, false, 0))
            return false;
    return watch->opened_early = true;
}

static bool any_hidden(const struct system *system)
{
    LIST_EACH(const struct bus_gpu, gpu, system->bus_gpus)
        if (gpu->reach == REACH_HIDDEN)
            return true;
    return false;
}

static bool opens_other_files(const struct node *node, const struct rank *rank)
{
    const struct rank *leader = &node->ranks.at[job_get()->local_rank];
    for (const struct rank *earlier = node->ranks.at; earlier < rank; earlier++)
        if (text_equal(earlier->device_files, rank->device_files))
            return false;
    return !rank->silent && !text_equal(leader->device_files, rank->device_files);
}

void watch_reach_all(struct rig *rig)
{
    struct node *node = rig->node;
    collect(rig);
    if (!any_hidden(&node->system))
        return;
    LIST_EACH(const struct rank, rank, node->ranks)
        if (opens_other_files(node, rank))
            observers_survey(&rig->watch->observers, (int)(rank - node->ranks.at));
    collect(rig);
}

static bool in_use(const struct rig *rig, const struct station *station, size_t late_workers)
{
    struct gpu *gpu = station->gpu;
    const struct result *context = &gpu->checks[CHECK_CONTEXT];
    /* A neighbour that came after our last look would explain a refused context. */
    bool refused = context->failure.kind == FAILURE_ERROR;
    bool opened = context->outcome != OUTCOME_NONE ||
                  (rig->watch->opened_early && station->hand == rig->early_scout);
    if (gpu->state.occupancy.busy)
        return false;
    if (station->halted && refused)
        return neighbours_present(gpu, false, 0);
    size_t ours = opened ? 1 + gpu->inventory.mps_client + late_workers : 0;
    return neighbours_present(gpu, opened, rig->watch->pids_recognised ? 0 : ours) &&
           !station->halted;
}

static bool any_in_use(const struct rig *rig, size_t late_workers)
{
    bool any = false;
    LIST_EACH(const struct station, station, rig->stations)
        any |= in_use(rig, station, late_workers);
    return any;
}

static bool any_exiting(const struct node *node)
{
    LIST_EACH(const struct gpu, gpu, node->gpus)
        LIST_EACH(const struct gpu_process, process, gpu->state.occupancy.processes)
            if (process_exiting(process->pid))
                return true;
    return false;
}

static void outwait_predecessors(struct rig *rig)
{
    for (double began = clock_now(); any_in_use(rig, 0); take_step(rig, STEP_LOOK)) {
        double now = clock_now();
        if (now - began > (any_exiting(rig->node) ? EXITING_SECONDS : LEAVING_SECONDS))
            return;
        while (clock_now() - now < LOOK_GAP)
            team_wait();
    }
}

static void leave_to_neighbours(struct rig *rig, size_t late_workers)
{
    if (!any_in_use(rig, late_workers))
        return;
    /* It may be a worker of ours on its way out. */
    crew_await_departures();
    take_step(rig, STEP_LOOK);
    LIST_EACH(struct station, station, rig->stations) {
        struct occupancy *occupancy = &station->gpu->state.occupancy;
        if (!in_use(rig, station, late_workers))
            continue;
        if (job_get()->local_rank > 0) {
            station_halt(station, "the rank that stopped answering may still hold the GPU");
            continue;
        }
        occupancy->busy = true;
        LIST_EACH(struct gpu_process, process, occupancy->processes)
            process_name_user(process);
        station_halt(station, "the GPU is in use");
    }
}

/* A GPU that NVML could not name is known by its address alone, and CUDA may yet have listed it. */
static void halt_unfit(struct rig *rig)
{
    LIST_EACH(struct station, station, rig->stations) {
        struct gpu *gpu = station->gpu;
        LIST_EACH(const struct gpu, other, rig->node->other_gpus)
            if (other->bus_id == gpu->bus_id && !other->uuid)
                result_combine(&gpu->checks[CHECK_STATE], &other->checks[CHECK_STATE]);
        if (unfit(gpu))
            station_halt(station, "%s", unfit(gpu));
    }
}

void watch_neighbours(struct rig *rig)
{
    take_step(rig, STEP_LOOK);
    halt_unfit(rig);
    if (!rig->watch->looked_before)
        outwait_predecessors(rig);
    rig->watch->looked_before = true;
    leave_to_neighbours(rig, 0);
}

void watch_sample(struct rig *rig, struct state_sample *samples)
{
    take_step(rig, STEP_READ);
    for (size_t i = 0; i < rig->stations.count; i++)
        LIST_EACH(const struct card_sample, card, rig->watch->observers.samples)
            if (card->bus_id == rig->stations.at[i].gpu->bus_id) {
                samples[i].power_w = card->sample.power_w;
                samples[i].temperature_c = card->sample.temperature_c;
                samples[i].sm_clock_mhz = card->sample.sm_clock_mhz;
            }
    halt_unfit(rig);
    leave_to_neighbours(rig, LATE_WORKERS);
}

void watch_end(struct rig *rig)
{
    struct node *node = rig->node;
    take_step(rig, STEP_READ);
    leave_to_neighbours(rig, LATE_WORKERS);
    observers_dismiss(&rig->watch->observers);

    const struct failure *failure = &node->system.nvml_failure;
    char *why = failure->kind ? failure_describe(failure) : xstrdup("NVML does not show the GPU");
    LIST_EACH(struct gpu, gpu, node->gpus)
        if (gpu->checks[CHECK_STATE].outcome == OUTCOME_NONE)
            result_skip(&gpu->checks[CHECK_STATE], OUTCOME_NOT_RUN, "%s", why);
    free(why);
    LIST_EACH(const struct rank, rank, node->ranks)
        if (!node->system.libcuda_version)
            node->system.libcuda_version = library_version(rank->view.library);
}
