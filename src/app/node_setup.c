#include "app/node_setup.h"

#include "base/text.h"
#include "checks/monitor/monitor.h"
#include "host/machine.h"
#include "placement/assign.h"
#include "runtime/event_loop.h"
#include "runtime/liveness.h"
#include "runtime/mpi/job.h"

static struct worker_ref *start_enumerator(const struct node_run *run, int local_rank)
{
    struct worker_ref *enumerator = pool_start_worker(local_rank, NULL);
    worker_order(enumerator, "scout", NULL, settings_start_deadline(&run->node->settings));
    return enumerator;
}

void node_setup_begin(struct node_run *run, bool alone)
{
    monitor_begin(run);
    run->first_enumerator = start_enumerator(run, job_get()->local_rank);
    /* hwloc loads and NVML answers while the enumerator is in cuInit. */
    machine_here();
    if (alone && monitor_may_open_early(run))
        worker_notify(run->first_enumerator, "scout", json_pack("{sb}", "warm_up", true));
}

void node_setup_report(const struct rank *self)
{
    team_post(job_get()->local_ranks[liveness_leader()], "rank", schema_encode(&rank_schema, self));
}

static void call_roll(struct node *node, const struct rank *self)
{
    const struct job *job = job_get();
    for (int i = 0; i < job->local_size; i++) {
        int from = job->local_ranks[i];
        json_t *note = i == job->local_rank ? schema_encode(&rank_schema, self) : NULL;
        while (!note && !(note = team_take(&from, "rank")) && !liveness_rank_silent(i))
            team_wait();
        struct rank *rank = LIST_ADD(node->ranks);
        if (note)
            schema_decode(&rank_schema, note, rank, &(struct error){0});
        rank->rank = from;
        rank->silent = !note;
        json_decref(note);
    }
}

static bool same_view(const struct rank *a, const struct rank *b)
{
    return !a->silent && !b->silent && text_equal(a->visible_devices, b->visible_devices) &&
           text_equal(a->device_order, b->device_order) &&
           text_equal(a->device_files, b->device_files);
}

/* The first rank that sees what this one sees. */
static size_t first_with_view(const struct node *node, size_t local_rank)
{
    size_t first = 0;
    while (first < local_rank && !same_view(&node->ranks.at[first], &node->ranks.at[local_rank]))
        first++;
    return first;
}

static void read_view(struct worker_ref *enumerator, struct view *view)
{
    json_t *answer = worker_await(enumerator);
    if (answer)
        schema_decode(&view_schema, answer, view, &(struct error){0});
    else
        schema_copy(&failure_schema, worker_failure(enumerator), &view->failure);
    json_decref(answer);
}

/* cuInit pays for each visible GPU, and a node's calls queue up: one for each view is enough. */
static void enumerate_views(struct node_run *run)
{
    struct node *node = run->node;
    run->enumerators = xcalloc(node->ranks.count, sizeof *run->enumerators);
    run->enumerators[job_get()->local_rank] = run->first_enumerator;
    for (size_t i = 0; i < node->ranks.count; i++) {
        size_t first = first_with_view(node, i);
        if (first < i)
            run->enumerators[i] = run->enumerators[first];
        else if (!run->enumerators[i] && !node->ranks.at[i].silent)
            run->enumerators[i] = start_enumerator(run, (int)i);
    }
    for (size_t i = 0; i < node->ranks.count; i++) {
        size_t first = first_with_view(node, i);
        if (first < i)
            schema_copy(&view_schema, &node->ranks.at[first].view, &node->ranks.at[i].view);
        else if (run->enumerators[i])
            read_view(run->enumerators[i], &node->ranks.at[i].view);
    }
}

static bool enumerator_sees_only(const struct node_run *run, const struct gpu *gpu)
{
    const struct view *view = &run->node->ranks.at[gpu->local_rank].view;
    LIST_EACH(const struct gpu, other, run->node->gpus)
        if (other != gpu &&
            run->enumerators[other->local_rank] == run->enumerators[gpu->local_rank])
            return false;
    return view->devices.count == 0 ||
           (view->devices.count == 1 && text_equal(view->devices.at[0].uuid, gpu->uuid));
}

static void assign_workers(struct node_run *run)
{
    LIST_EACH(struct gpu, gpu, run->node->gpus) {
        struct gpu_slot *slot = LIST_ADD(run->slots);
        slot->gpu = gpu;
        if (!gpu->uuid)
            slot_halt(slot, "the driver cannot identify this GPU");
        else if (enumerator_sees_only(run, gpu))
            slot->worker = run->enumerators[gpu->local_rank];
        else
            slot->worker = pool_start_worker(gpu->local_rank,
                                             json_pack("{ss}", "CUDA_VISIBLE_DEVICES", gpu->uuid));
    }
}

void node_setup_finish(struct node_run *run, const struct rank *self)
{
    if (!run->first_enumerator)
        node_setup_begin(run, false);
    call_roll(run->node, self);
    monitor_reach_all(run);
    enumerate_views(run);
    assign_gpus(run->node);
    assign_workers(run);
}
