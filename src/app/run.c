#include "app/run.h"

#include <math.h>
#include <unistd.h>

#include "app/collector.h"
#include "app/deputy.h"
#include "app/node_setup.h"
#include "app/save.h"
#include "app/schedule.h"
#include "base/clock.h"
#include "base/status.h"
#include "placement/launcher.h"
#include "runtime/event_loop.h"
#include "runtime/liveness.h"
#include "runtime/mpi/job.h"
#include "runtime/watchdog.h"
#include "runtime/worker_host.h"

/* What one rank may have against starting. Every rank learns the gravest. */
enum objection {
    OBJECTION_NONE,
    OBJECTION_CANNOT_SAVE,
    OBJECTION_BAD_INPUT,
};

/* Static, as the watchdog's thread reports from it. */
static struct {
    struct launcher launcher;
    struct rank self;
    struct node node;
    struct node_run run;
    int status;
} run;

bool run_is_long(const struct settings *settings)
{
    return settings->level == LEVEL_DEEP || settings->burn_s > 0;
}

/* The first rank to leave ends the job, so the one that reports needs a lead over the others. */
static double head_start(double deadline)
{
    return fmax(deadline / 8, 3);
}

/* Rank 1 reports if rank 0 has not ended the job by then: it may be the one that is missing. */
static int report_failed_start(void)
{
    int rank = run.launcher.rank;
    double pause = head_start(settings_start_deadline(&run.node.settings));
    text_set(&run.node.interruption, "MPI_Init did not return: a rank is missing or cut off");
    if (rank <= 0)
        return collect_give_up(true);
    if (run.launcher.local_rank == 0)
        collect_give_up(false);
    clock_sleep(rank == 1 ? pause : 2 * pause);
    if (rank > 1)
        return STATUS_INCOMPLETE;
    text_set(&run.node.interruption, "MPI_Init did not return, and rank 0 did not report");
    return collect_give_up(true);
}

static int leave_without_finalize(void)
{
    complain("MPI_Finalize did not return: a rank stopped answering after the report");
    return run.status;
}

static void describe_self(const struct run_request *request)
{
    run.node.host = launcher_host();
    run.node.started = clock_date();
    run.node.settings = request->settings;
    launcher_describe(&run.node.launch);
    launcher_describe_rank(&run.self);
    run.run.node = &run.node;
}

static enum objection prepare(struct run_request *request)
{
    struct error error;
    bool first = run.launcher.rank <= 0, first_here = first || run.launcher.local_rank == 0;
    if (first && expectations_load(&request->expectations, &error) < 0) {
        complain("%s", error.text);
        return OBJECTION_BAD_INPUT;
    }
    if (!first_here)
        return OBJECTION_NONE;
    bool saved = collect_try_outputs(first);
    node_setup_begin(&run.run, !run.launcher.starts_mpi || run.launcher.local_size == 1);
    return saved ? OBJECTION_NONE : OBJECTION_CANNOT_SAVE;
}

static enum objection join(enum objection objection)
{
    launcher_warn_before_mpi(&run.launcher);
    if (!run.launcher.starts_mpi)
        return objection;
    publish_reserve_stdout();
    watchdog_arm(settings_start_deadline(&run.node.settings), report_failed_start);
    job_join(run.node.host);
    objection = job_highest(objection);
    watchdog_disarm();
    return objection;
}

/* Serves the node's leader. Returns true if this rank has had to take its place. */
static bool follow(void)
{
    if (liveness_leading())
        return true;
    relay_dismiss_all();
    run.run = (struct node_run){.node = &run.node};
    for (int leader = -1;; team_wait()) {
        if (collect_heard_done())
            return false;
        /* A new leader must not find the old one's workers on the GPUs. */
        if (leader == liveness_leader() || relay_anyone_leaving())
            continue;
        if (liveness_leading())
            return true;
        leader = liveness_leader();
        node_setup_report(&run.self);
    }
}

static void lead(enum objection objection)
{
    run.node.launch.mpi_ranks = job_get()->size;
    /* A short run is worth its text report alone; a long one would be lost work. */
    if (objection == OBJECTION_CANNOT_SAVE && run_is_long(&run.node.settings)) {
        text_set(&run.node.interruption, "it was not started, as its results could not be saved");
    } else if (!deputy_inherited()) {
        node_setup_finish(&run.run, &run.self);
        schedule_run(&run.run);
        run.node.finished = true;
    }
    run.status = collect_finish();
}

static int leave(void)
{
    double deadline = settings_step_deadline(&run.node.settings);
    relay_dismiss_all();
    watchdog_arm(deadline + (liveness_collecting() ? 0 : head_start(deadline)),
                 leave_without_finalize);
    job_leave();
    watchdog_disarm();
    relay_await_departures();
    if (save_stuck())
        _exit(run.status);
    return run.status;
}

int run_job(struct run_request *request)
{
    run.launcher = launcher_detect();
    /* Without MPI each task would test the same GPUs and print its own report. */
    if (!run.launcher.starts_mpi && run.launcher.rank > 0)
        return STATUS_PASS;
    describe_self(request);
    collect_start(&run.node, request);

    enum objection objection = join(prepare(request));
    bool singleton = job_get()->size == 1 && run.launcher.rank > 0;
    if (singleton || objection == OBJECTION_BAD_INPUT) {
        run.status = singleton || job_get()->rank > 0 ? STATUS_PASS : STATUS_USAGE;
        return leave();
    }
    liveness_start(settings_step_deadline(&request->settings));
    collect_keep_saving();
    if (follow())
        lead(objection);
    return leave();
}
