#include "app/schedule.h"

#include "app/collector.h"
#include "checks/check.h"
#include "checks/gpu/host_bandwidth.h"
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

static void run_check(struct node_run *run, enum check_id id)
{
    if (!run->node->settings.wanted[id])
        return;
    const struct check *check = checks[id];
    if (check->heavy)
        monitor_neighbours(run);
    if (check->on_leader)
        check->on_leader(run);
    else
        run_on_all_gpus(run, id, NULL);
}

static void run_checks(struct node_run *run, const enum check_id *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        run_check(run, ids[i]);
}

/*
 * Any GPU may turn out a suspect, even later, beside other runs. So each is measured a second
 * time, with the rest of the node idle, and the better figure counts. Device memory, which a
 * scrub slows most, comes last.
 */
static void measure_again(struct node_run *run)
{
    LIST_EACH(struct gpu_slot, slot, run->slots)
        for (int id = CHECK_COUNT - 1; id >= 0; id--) {
            if (!checks[id]->timed || slot->halted ||
                slot->gpu->checks[id].outcome != OUTCOME_PASSED)
                continue;
            slot_order(run, slot, id, json_pack("{sb}", "again", true));
            json_decref(slot_collect(slot));
        }
}

void schedule_run(struct node_run *run)
{
    links_begin(run);
    monitor_neighbours(run);
    run_checks(run, first_checks, COUNT_OF(first_checks));
    measure_again(run);
    far_copies_measure(run);
    run_checks(run, later_checks, COUNT_OF(later_checks));
    if (job_get()->node_count > 1)
        collect_save();
    run_checks(run, job_checks, COUNT_OF(job_checks));
    monitor_end(run);
    run_dismiss_workers(run);
    links_end(run);

    /* The one check that a rank runs itself, and so the one that can cost the rest. */
    if (run->node->settings.wanted[CHECK_MPI_GPU]) {
        collect_save();
        pool_await_exits();
        run_check(run, CHECK_MPI_GPU);
    }
}
