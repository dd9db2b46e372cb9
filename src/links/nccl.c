/* The nccl check: verified collectives by size, within each node and then across the job. */
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

#include "links/meeting.h"
#include "links/note.h"
#include "links/squad.h"
#include "mpi/job.h"
#include "util/clock.h"

enum {
    SMALLEST_BYTES = 4 << 10,
    SIZE_STEP = 16,
    /* NCCL is slow on shares that are not multiples of 16 bytes. */
    SHARE_GRANULE = 4,
};

static bool all_passed(const struct meeting *meeting)
{
    LIST_EACH(const struct member, member, meeting->members)
        if (!note_flag(member->answer, "passed"))
            return false;
    return true;
}

static bool join(struct meeting *meeting, int ranks)
{
    struct member *first = &meeting->members.at[0];
    first->order = json_pack("{si}", "step", NCCL_NAME);
    meeting_round(meeting);
    json_t *id = json_object_get(first->answer, "id");
    if (!id)
        return false;
    int rank = 0;
    LIST_EACH(struct member, member, meeting->members) {
        member->order =
            json_pack("{sisOsisi}", "step", NCCL_JOIN, "id", id, "rank", rank, "ranks", ranks);
        rank += note_int(member->card, "gpus");
    }
    meeting_round(meeting);
    return all_passed(meeting);
}

static bool measure_sizes(struct meeting *meeting, enum collective_kind kind, int ranks, int room)
{
    static int seed;
    int granule_bytes = ranks * SHARE_GRANULE * (int)sizeof(uint32_t), bytes = room;
    while (bytes / SIZE_STEP >= SMALLEST_BYTES && bytes / SIZE_STEP >= granule_bytes)
        bytes /= SIZE_STEP;
    for (long long size = bytes; size <= room; size *= SIZE_STEP) {
        int granules = size > granule_bytes ? (int)size / granule_bytes : 1;
        meeting_ask_all(meeting,
                        json_pack("{sisisisisi}", "step", NCCL_MEASURE, "kind", kind, "share",
                                  granules * SHARE_GRANULE, "seed", ++seed, "room", room));
        if (!all_passed(meeting))
            return false;
    }
    return true;
}

static void run_collectives(struct meeting *meeting)
{
    int ranks = 0, room = INT_MAX;
    LIST_EACH(const struct member, member, meeting->members) {
        ranks += note_int(member->card, "gpus");
        room = note_int(member->card, "room") < room ? note_int(member->card, "room") : room;
    }
    bool sound = join(meeting, ranks);
    for (int kind = 0; sound && kind < COLLECTIVE_KIND_COUNT; kind++)
        if (kind != COLLECTIVE_ALL_TO_ALL || ranks <= ALL_TO_ALL_RANK_LIMIT)
            sound = measure_sizes(meeting, kind, ranks, room);
    meeting_ask_all(meeting, json_pack("{si}", "step", NCCL_LEAVE));
}

static void chair_job(struct meeting *meeting)
{
    if (meeting->members.count > 1)
        run_collectives(meeting);
}

static json_t *serve(struct meeting *meeting, const json_t *order)
{
    return squad_serve(meeting->context, order);
}

static json_t *card_of(const struct squad *squad)
{
    return json_pack("{sisi}", "gpus", (int)squad->stations.count, "room", squad->room);
}

/* As a meeting of this node alone. */
static void run_in_node(struct squad *squad)
{
    struct member self = {.node = job_get()->node, .card = card_of(squad)};
    squad->communicator = &squad->rig->node->links.nccl_node;
    run_collectives(&(struct meeting){.serve = serve, .context = squad, .members = {&self, 1}});
    json_decref(self.card);
    json_decref(self.answer);
}

/* A node whose own collectives failed stays out, so that it cannot spoil those of the others. */
static void run_in_job(struct squad *squad)
{
    struct links *links = &squad->rig->node->links;
    bool fit = squad->stations.count && !links->nccl_node.troubled.count;
    LIST_EACH(struct station *, station, squad->stations)
        fit &= !(*station)->halted;
    squad->communicator = &links->nccl_job;
    meeting_attend(&(struct meeting){STAGE_NCCL, chair_job, serve, squad, {0}},
                   fit ? card_of(squad) : NULL);
    if (fit && !links->nccl_job.collectives.count)
        result_combine(&squad->rig->node->checks[CHECK_NCCL],
                       &(struct result){.outcome = OUTCOME_NOT_RUN,
                                        .reason = "no other node could take part"});
}

static void conduct(struct rig *rig)
{
    struct result *result = &rig->node->checks[CHECK_NCCL];
    bool one_node = job_get()->node_count == 1;
    size_t whole_gpus = 0;
    LIST_EACH(const struct station, station, rig->stations)
        whole_gpus += !station->gpu->parent_uuid;
    if (one_node && whole_gpus < 2) {
        result_skip(result, OUTCOME_NOT_APPLICABLE, "NCCL needs two whole GPUs");
        return;
    }
    double began = clock_now();
    struct squad squad = squad_muster(rig);
    if (squad.stations.count > 1)
        run_in_node(&squad);
    if (!one_node)
        run_in_job(&squad);
    free(squad.stations.at);
    result->seconds = clock_now() - began;
    if (result->outcome != OUTCOME_NONE)
        return;
    if (rig->stations.count && !whole_gpus)
        result_skip(result, OUTCOME_NOT_APPLICABLE, "NCCL does not run on MIG slices");
    else
        result_skip(result, OUTCOME_NOT_RUN, "too few GPUs work");
}

const struct check check_nccl = {.run = nccl_rank_run, .conduct = conduct, .heavy = true};
