#include "app/schedule.h"

#include "app/collector.h"
#include "checks/check.h"
#include "checks/gpu/far_copies.h"
#include "checks/link/links.h"
#include "checks/monitor/monitor.h"
#include "runtime/mpi/job.h"

/*
 * Checks that need no other node come first, so a lost rank elsewhere cannot cost them. The driver
 * scrubs freed memory in the background, which slows all else, so the checks that take all of it
 * follow those that are timed.
 */
static const enum check_id first_checks[] = {
    CHECK_CONTEXT,        CHECK_IDENTITY,         CHECK_VECTOR_ADD,
    CHECK_STRUCT_WRITE,   CHECK_MEMORY_BANDWIDTH, CHECK_SM,
    CHECK_HOST_BANDWIDTH, CHECK_LATENCY,          CHECK_GEMM,
};
static const enum check_id later_checks[] = {CHECK_PEER, CHECK_ALLOCATION, CHECK_MEMORY_SWEEP,
                                             CHECK_MEMORY_PATTERNS, CHECK_SUSTAINED};
/* The last two need fresh workers and the GPUs to themselves, so they dismiss the others. */
static const enum check_id job_checks[] = {CHECK_NETWORK, CHECK_NCCL, CHECK_BURN, CHECK_THREADS,
                                           CHECK_NIC};

static void run_check(struct rig *rig, enum check_id id)
{
    if (!rig->node->settings.wanted[id])
        return;
    const struct check *check = checks[id];
    if (check->heavy)
        watch_neighbours(rig);
    if (check->conduct)
        check->conduct(rig);
    else
        rig_run_together(rig, id, NULL);
}

static void run_checks(struct rig *rig, const enum check_id *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        run_check(rig, ids[i]);
}

/*
 * Any GPU may turn out a suspect, even later, beside other runs. So each is measured a second
 * time, with the rest of the node idle, and the better figure counts. Device memory, which a
 * scrub slows most, comes last.
 */
static void measure_again(struct rig *rig)
{
    LIST_EACH(struct station, station, rig->stations)
        for (int id = CHECK_COUNT - 1; id >= 0; id--) {
            if (!checks[id]->timed || station->halted ||
                station->gpu->checks[id].outcome != OUTCOME_PASSED)
                continue;
            station_order(rig, station, id, json_pack("{sb}", "again", true));
            json_decref(station_collect(station));
        }
}

void schedule_run(struct rig *rig)
{
    links_begin(rig);
    watch_neighbours(rig);
    run_checks(rig, first_checks, COUNT_OF(first_checks));
    measure_again(rig);
    far_time_ranks(rig);
    run_checks(rig, later_checks, COUNT_OF(later_checks));
    if (job_get()->node_count > 1)
        collect_save();
    run_checks(rig, job_checks, COUNT_OF(job_checks));
    watch_end(rig);
    rig_dismiss_all(rig);
    links_end(rig);

    /* The one check that a rank runs itself, and so the one that can cost the rest. */
    if (rig->node->settings.wanted[CHECK_MPI_GPU]) {
        collect_save();
        crew_await_departures();
        run_check(rig, CHECK_MPI_GPU);
    }
}
