#include "app/node_setup.h"

#include "base/text.h"
#include "checks/monitor/monitor.h"
#include "host/machine.h"
#include "placement/assign.h"
#include "runtime/event_loop.h"
#include "runtime/liveness.h"
#include "runtime/mpi/job.h"

static struct hand *send_scout(const struct rig *rig, int local_rank)
{
    struct hand *scout = crew_hire(local_rank, NULL);
    hand_order(scout, "scout", NULL, settings_start_deadline(&rig->node->settings));
    return scout;
}

void muster_begin(struct rig *rig, bool alone)
{
    watch_begin(rig);
    rig->early_scout = send_scout(rig, job_get()->local_rank);
    /* hwloc loads and NVML answers while the scout is in cuInit. */
    machine_here();
    if (alone && watch_may_open_early(rig))
        hand_aside(rig->early_scout, "scout", json_pack("{sb}", "warm_up", true));
}

void muster_report(const struct rank *self)
{
    team_post(job_get()->local_ranks[roster_leader()], "rank", layout_encode(&rank_layout, self));
}

static void call_roll(struct node *node, const struct rank *self)
{
    const struct job *job = job_get();
    for (int i = 0; i < job->local_size; i++) {
        int from = job->local_ranks[i];
        json_t *note = i == job->local_rank ? layout_encode(&rank_layout, self) : NULL;
        while (!note && !(note = team_take(&from, "rank")) && !roster_rank_silent(i))
            team_wait();
        struct rank *rank = LIST_ADD(node->ranks);
        if (note)
            layout_decode(&rank_layout, note, rank, &(struct error){0});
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

static void read_view(struct hand *scout, struct view *view)
{
    json_t *answer = hand_await(scout);
    if (answer)
        layout_decode(&view_layout, answer, view, &(struct error){0});
    else
        layout_copy(&failure_layout, hand_failure(scout), &view->failure);
    json_decref(answer);
}

/* cuInit pays for each visible GPU, and a node's calls queue up: one for each view is enough. */
static void scout_views(struct rig *rig)
{
    struct node *node = rig->node;
    rig->scouts = xcalloc(node->ranks.count, sizeof *rig->scouts);
    rig->scouts[job_get()->local_rank] = rig->early_scout;
    for (size_t i = 0; i < node->ranks.count; i++) {
        size_t first = first_with_view(node, i);
        if (first < i)
            rig->scouts[i] = rig->scouts[first];
        else if (!rig->scouts[i] && !node->ranks.at[i].silent)
            rig->scouts[i] = send_scout(rig, (int)i);
    }
    for (size_t i = 0; i < node->ranks.count; i++) {
        size_t first = first_with_view(node, i);
        if (first < i)
            layout_copy(&view_layout, &node->ranks.at[first].view, &node->ranks.at[i].view);
        else if (rig->scouts[i])
            read_view(rig->scouts[i], &node->ranks.at[i].view);
    }
}

static bool scout_sees_only(const struct rig *rig, const struct gpu *gpu)
{
    const struct view *view = &rig->node->ranks.at[gpu->local_rank].view;
    LIST_EACH(const struct gpu, other, rig->node->gpus)
        if (other != gpu && rig->scouts[other->local_rank] == rig->scouts[gpu->local_rank])
            return false;
    return view->devices.count == 0 ||
           (view->devices.count == 1 && text_equal(view->devices.at[0].uuid, gpu->uuid));
}

static void staff_stations(struct rig *rig)
{
    LIST_EACH(struct gpu, gpu, rig->node->gpus) {
        struct station *station = LIST_ADD(rig->stations);
        station->gpu = gpu;
        if (!gpu->uuid)
            station_halt(station, "the driver cannot identify this GPU");
        else if (scout_sees_only(rig, gpu))
            station->hand = rig->scouts[gpu->local_rank];
        else
            station->hand =
                crew_hire(gpu->local_rank, json_pack("{ss}", "CUDA_VISIBLE_DEVICES", gpu->uuid));
    }
}

void muster_finish(struct rig *rig, const struct rank *self)
{
    if (!rig->early_scout)
        muster_begin(rig, false);
    call_roll(rig->node, self);
    watch_reach_all(rig);
    scout_views(rig);
    assign_gpus(rig->node);
    staff_stations(rig);
}
