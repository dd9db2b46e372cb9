#include "checks/link/nccl_comm.h"

#include <math.h>

#include "checks/link/note.h"
#include "checks/link/operation.h"

static struct result *check_result(const struct squad *squad)
{
    return &squad->run->node->checks[CHECK_NCCL];
}

static void give(const struct squad *squad, const struct gpu_slot *slot, json_t *order)
{
    run_order_worker(squad->run, slot->worker, slot->gpu, CHECK_NCCL, order);
}

static json_t *collect(struct gpu_slot *slot)
{
    json_t *answer = nccl_rank_await(slot->worker);
    if (worker_lost(slot->worker))
        slot_halt(slot, "its worker was lost in the nccl check");
    return answer;
}

/* NCCL does not run on MIG slices. */
static bool can_join(const struct gpu_slot *slot)
{
    return !slot->halted && !slot->gpu->parent_uuid;
}

struct squad squad_muster(struct node_run *run)
{
    struct squad squad = {.run = run};
    LIST_EACH(struct gpu_slot, slot, run->slots)
        if (can_join(slot))
            give(&squad, slot, json_pack("{si}", "step", NCCL_LOAD));
    LIST_EACH(struct gpu_slot, slot, run->slots) {
        if (!can_join(slot))
            continue;
        json_t *answer = collect(slot);
        int room = note_int(answer, "room");
        if (room) {
            *LIST_ADD(squad.slots) = slot;
            squad.room = squad.room && squad.room < room ? squad.room : room;
            nccl_rank_record_load(answer, &run->node->links);
        } else {
            note_add_result(answer, check_result(&squad));
        }
        json_decref(answer);
    }
    return squad;
}

static void record_trouble(const struct squad *squad, size_t index, const json_t *order,
                           const json_t *answer)
{
    bool measuring = note_int(order, "step") == NCCL_MEASURE;
    struct collective_rank *rank = LIST_ADD(squad->communicator->troubled);
    *rank = (struct collective_rank){
        .rank = squad->first_rank + (int)index,
        .gpu = xstrdup(squad->slots.at[index]->gpu->uuid),
        .step = xstrdup(measuring ? collective_kind_name(note_int(order, "kind")) : "set-up"),
        .waited = note_flag(answer, "waited"),
    };
    note_add_result(answer, &rank->result);
    struct result part = {.outcome = OUTCOME_NOT_RUN, .reason = "a collective did not complete"};
    if (!rank->waited && rank->result.outcome == OUTCOME_FAILED)
        part.outcome = OUTCOME_FAILED;
    result_combine(check_result(squad), &part);
}

static void record_time(const struct squad *squad, const json_t *order, double seconds)
{
    struct communicator *communicator = squad->communicator;
    enum collective_kind kind = note_int(order, "kind");
    double bytes = note_number(order, "share") * communicator->ranks * sizeof(uint32_t);
    *LIST_ADD(communicator->collectives) = (struct collective){
        kind, bytes, seconds * 1e6, collective_bus_gb_s(kind, communicator->ranks, bytes, seconds)};
    result_combine(check_result(squad), &(struct result){.outcome = OUTCOME_PASSED});
}

static bool passed(const json_t *answer)
{
    struct result result = {0};
    enum outcome outcome = note_add_result(answer, &result);
    schema_release(&result_schema, &result);
    return outcome == OUTCOME_PASSED;
}

json_t *squad_serve(struct squad *squad, const json_t *order)
{
    enum nccl_step step = note_int(order, "step");
    if (step == NCCL_JOIN || step == NCCL_LEAVE)
        squad->joined = step == NCCL_JOIN;
    if (step == NCCL_JOIN) {
        squad->first_rank = note_int(order, "rank");
        squad->communicator->ranks = note_int(order, "ranks");
    }
    size_t count = step == NCCL_NAME ? 1 : squad->slots.count;
    for (size_t i = 0; i < count; i++) {
        json_t *own = json_deep_copy(order);
        json_object_set_new(own, "rank", json_integer(squad->first_rank + (int)i));
        give(squad, squad->slots.at[i], own);
    }
    json_t *summary = json_object();
    bool all_passed = true;
    double slowest = 0;
    for (size_t i = 0; i < count; i++) {
        json_t *answer = collect(squad->slots.at[i]);
        if (step != NCCL_LEAVE && !passed(answer)) {
            record_trouble(squad, i, order, answer);
            all_passed = false;
        }
        slowest = fmax(slowest, note_number(answer, "seconds"));
        json_object_set(summary, "id", json_object_get(answer, "id"));
        json_decref(answer);
    }
    if (all_passed && slowest > 0 && !squad->untimed)
        record_time(squad, order, slowest);
    json_object_set_new(summary, "passed", json_boolean(all_passed));
    return summary;
}
