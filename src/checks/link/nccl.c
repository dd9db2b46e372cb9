/* The nccl check: verified collectives by size, within each node and then across the job. */
#include "checks/link/nccl.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "checks/link/nccl_comm.h"
#include "checks/link/note.h"
#include "runtime/mpi/job.h"

enum {
    SMALLEST_BYTES = 4 << 10,
    SIZE_STEP = 16,
    /* NCCL is slow on shares that are not multiples of 16 bytes. */
    SHARE_GRANULE = 4,
    BURN_SHARE = 8, /* of the room: the GPUs idle while the host checks the sums */
};

/* For the burn. */
static struct squad kept;

struct totals {
    int ranks, room;
};

static struct totals add_cards(const struct meeting *meeting)
{
    struct totals totals = {0, INT_MAX};
    LIST_EACH(const struct member, member, meeting->members) {
        int gpus = note_int(member->card, "gpus");
        totals.ranks += gpus;
        if (gpus)
            totals.room = MIN(totals.room, note_int(member->card, "room"));
    }
    return totals;
}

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

static int granule_bytes(int ranks)
{
    return ranks * SHARE_GRANULE * (int)sizeof(uint32_t);
}

static bool measure(struct meeting *meeting, enum collective_kind kind, struct totals totals,
                    int bytes)
{
    static int seed;
    int granules = MAX(bytes / granule_bytes(totals.ranks), 1);
    meeting_ask_all(meeting,
                    json_pack("{sisisisisi}", "step", NCCL_MEASURE, "kind", kind, "share",
                              granules * SHARE_GRANULE, "seed", ++seed, "room", totals.room));
    return all_passed(meeting);
}

static bool measure_sizes(struct meeting *meeting, enum collective_kind kind, struct totals totals)
{
    int bytes = totals.room;
    while (bytes / SIZE_STEP >= MAX(SMALLEST_BYTES, granule_bytes(totals.ranks)))
        bytes /= SIZE_STEP;
    for (long long size = bytes; size <= totals.room; size *= SIZE_STEP)
        if (!measure(meeting, kind, totals, (int)size))
            return false;
    return true;
}

static bool run_collectives(struct meeting *meeting)
{
    struct totals totals = add_cards(meeting);
    bool sound = join(meeting, totals.ranks);
    for (int kind = 0; sound && kind < COLLECTIVE_KIND_COUNT; kind++)
        if (kind != COLLECTIVE_ALL_TO_ALL || totals.ranks <= ALL_TO_ALL_RANK_LIMIT)
            sound = measure_sizes(meeting, kind, totals);
    return sound;
}

static void leave(struct meeting *meeting)
{
    meeting_ask_all(meeting, json_pack("{si}", "step", NCCL_LEAVE));
}

static void chair_job(struct meeting *meeting)
{
    const struct squad *squad = meeting->context;
    const struct settings *settings = &squad->run->node->settings;
    bool burns = settings->wanted[CHECK_BURN] && settings->wanted[CHECK_NETWORK];
    if (meeting->members.count > 1 && !(run_collectives(meeting) && burns))
        leave(meeting);
}

static json_t *serve(struct meeting *meeting, const json_t *order)
{
    return squad_serve(meeting->context, order);
}

static json_t *card_of(const struct squad *squad)
{
    return json_pack("{sisi}", "gpus", (int)squad->slots.count, "room", squad->room);
}

/* As a meeting of this node alone. */
static void run_in_node(struct squad *squad)
{
    struct member self = {.node = job_get()->node, .card = card_of(squad)};
    squad->communicator = &squad->run->node->links.nccl_node;
    struct meeting meeting = {.serve = serve, .context = squad, .members = {&self, 1}};
    run_collectives(&meeting);
    leave(&meeting);
    json_decref(self.card);
    json_decref(self.answer);
}

static bool all_at_work(const struct squad *squad)
{
    LIST_EACH(struct gpu_slot *, slot, squad->slots)
        if ((*slot)->halted)
            return false;
    return squad->slots.count;
}

/* A node whose own collectives failed stays out, so that it cannot spoil those of the others. */
static void run_in_job(struct squad *squad)
{
    struct links *links = &squad->run->node->links;
    bool fit = all_at_work(squad) && !links->nccl_node.troubled.count;
    squad->communicator = &links->nccl_job;
    meeting_attend(&(struct meeting){STAGE_NCCL, chair_job, serve, squad, {0}},
                   fit ? card_of(squad) : NULL);
    if (fit && !links->nccl_job.collectives.count)
        result_combine(&squad->run->node->checks[CHECK_NCCL],
                       &(struct result){.outcome = OUTCOME_NOT_RUN,
                                        .reason = "no other node could take part"});
}

static void on_leader(struct node_run *run)
{
    struct result *result = &run->node->checks[CHECK_NCCL];
    bool one_node = job_get()->node_count == 1;
    size_t whole_gpus = 0;
    LIST_EACH(const struct gpu_slot, slot, run->slots)
        whole_gpus += !slot->gpu->parent_uuid;
    if (one_node && whole_gpus < 2) {
        result_skip(result, OUTCOME_NOT_APPLICABLE, "NCCL needs two whole GPUs");
        return;
    }
    double began = clock_now();
    struct squad squad = squad_muster(run);
    if (squad.slots.count > 1)
        run_in_node(&squad);
    if (!one_node)
        run_in_job(&squad);
    if (squad.joined)
        kept = squad;
    else
        free(squad.slots.at);
    result->seconds = clock_now() - began;
    if (result->outcome != OUTCOME_NONE)
        return;
    if (run->slots.count && !whole_gpus)
        result_skip(result, OUTCOME_NOT_APPLICABLE, "NCCL does not run on MIG slices");
    else
        result_skip(result, OUTCOME_NOT_RUN, "too few GPUs work");
}

json_t *nccl_burn_card(void)
{
    if (!kept.joined || !all_at_work(&kept))
        return json_object();
    json_t *card = card_of(&kept);
    json_object_set_new(card, "ranks", json_integer(kept.communicator->ranks));
    return card;
}

void nccl_burn_chair(struct meeting *meeting)
{
    struct totals totals = add_cards(meeting);
    int joined = 0;
    LIST_EACH(const struct member, member, meeting->members)
        joined = MAX(joined, note_int(member->card, "ranks"));
    totals.room /= BURN_SHARE;
    /* Once a GPU has dropped out, or a node has finished, the rest would wait for it in vain. */
    if (joined &&
        !(totals.ranks == joined && measure(meeting, COLLECTIVE_ALL_REDUCE, totals, totals.room)))
        leave(meeting);
}

json_t *nccl_burn_serve(const json_t *order)
{
    kept.untimed = true;
    return kept.joined ? squad_serve(&kept, order) : json_pack("{sb}", "passed", true);
}

void nccl_burn_end(void)
{
    json_t *order = json_pack("{si}", "step", NCCL_LEAVE);
    json_decref(nccl_burn_serve(order));
    json_decref(order);
    free(kept.slots.at);
    kept = (struct squad){0};
}

const struct check check_nccl = {.on_worker = nccl_rank_run, .on_leader = on_leader, .heavy = true};
