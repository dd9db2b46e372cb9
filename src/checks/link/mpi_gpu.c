/* The mpi-gpu check: MPI on device buffers, between ranks of a node and then between nodes. */
#include <math.h>
#include <stdlib.h>

#include "app/collector.h"
#include "base/clock.h"
#include "checks/check.h"
#include "checks/link/mpi_rank.h"
#include "checks/link/pair_schedule.h"
#include "checks/link/pairing.h"
#include "checks/link/safeguard.h"
#include "checks/node_run.h"
#include "runtime/liveness.h"
#include "runtime/mpi/job.h"

enum {
    /* Far from the tournaments' numbers, and all that two ranks of one node need. */
    IN_NODE_NUMBER = 32000,
};

struct player {
    int local_rank;
    const struct gpu *gpu;
    struct worker_ref *worker;
};

struct side {
    struct node *node;
    LIST(struct player) players; /* the leader is last: an order to it blocks */
};

static const struct gpu *working_gpu_of(const struct node_run *run, int local_rank)
{
    LIST_EACH(const struct gpu_slot, slot, run->slots)
        if (!slot->halted && slot->gpu->bus_id == run->node->ranks.at[local_rank].gpu &&
            (slot->gpu->local_rank == local_rank || !slot->gpu->parent_uuid))
            return slot->gpu;
    return NULL;
}

static void enlist(const struct node_run *run, struct side *side)
{
    for (int i = (int)run->node->ranks.count - 1; i >= 0; i--) {
        const struct gpu *gpu = run->node->ranks.at[i].silent ? NULL : working_gpu_of(run, i);
        /* In exclusive-process mode only one rank can open a GPU. */
        bool barred = gpu && gpu->state.compute_mode == COMPUTE_EXCLUSIVE && gpu->local_rank != i;
        if (gpu && !barred)
            *LIST_ADD(side->players) = (struct player){i, gpu, pool_borrow_rank(i)};
    }
}

static void give(const struct side *side, const struct player *player, json_t *order)
{
    double deadline = settings_step_deadline(&side->node->settings);
    json_object_set_new(order, "deadline", json_real(deadline));
    worker_order(player->worker, "links", order, deadline);
}

static json_t *exchange_order(int rank, int node, int number, bool leads)
{
    return json_pack("{sisisisisb}", "step", MPI_RANK_EXCHANGE, "rank", rank, "node", node,
                     "number", number, "leads", leads);
}

static struct node_path collect(const struct side *side, const struct player *player)
{
    struct node_path path = {0};
    json_t *answer = worker_await(player->worker);
    if (answer)
        schema_decode(&node_path_schema, answer, &path, &(struct error){0});
    else
        worker_record_loss(player->worker, &path.result);
    json_decref(answer);
    result_combine(&side->node->checks[CHECK_MPI_GPU], &path.result);
    return path;
}

static void collect_in_node(const struct side *side, const struct player *player)
{
    struct device_mpi *record = &side->node->links.device_mpi;
    struct node_path path = collect(side, player);
    if (fact_known(path.gb_s) && fact_known(path.latency_us)) {
        record->in_node_gb_s =
            fact_of(fmin(path.gb_s.value, fact_or(record->in_node_gb_s, INFINITY)));
        record->in_node_latency_us =
            fact_of(fmax(path.latency_us.value, fact_or(record->in_node_latency_us, 0)));
    }
    schema_release(&node_path_schema, &path);
}

static bool sound(const struct side *side)
{
    return side->node->checks[CHECK_MPI_GPU].outcome == OUTCOME_PASSED;
}

static void open_gpus(const struct side *side)
{
    LIST_EACH(const struct player, player, side->players)
        give(side, player,
             json_pack("{sisssi}", "step", MPI_RANK_OPEN, "uuid", player->gpu->uuid, "number",
                       IN_NODE_NUMBER));
    LIST_EACH(const struct player, player, side->players)
        collect_in_node(side, player);
}

static void play_in_node(const struct side *side, int round)
{
    const struct job *job = job_get();
    int count = (int)side->players.count;
    for (int i = 0; i < count; i++) {
        int partner = ring_partner(count, round, i);
        if (partner >= 0)
            give(side, &side->players.at[i],
                 exchange_order(job->local_ranks[side->players.at[partner].local_rank], job->node,
                                IN_NODE_NUMBER + 1 + round, i < partner));
    }
    for (int i = 0; i < count; i++)
        if (ring_partner(count, round, i) >= 0)
            collect_in_node(side, &side->players.at[i]);
}

static const struct player *first_rank_of(const struct side *side)
{
    const struct player *last =
        side->players.count ? &side->players.at[side->players.count - 1] : NULL;
    return last && last->local_rank == 0 ? last : NULL;
}

static json_t *serve(struct meeting *meeting, const json_t *order)
{
    const struct side *side = meeting->context;
    struct match match = match_from(order);
    give(side, first_rank_of(side),
         exchange_order(job_get()->nodes[match.partner].first_rank, match.partner, match.number,
                        match.leads));
    struct node_path path = collect(side, first_rank_of(side));
    return match_record(&match, &side->node->links.device_mpi.paths, &path, NULL);
}

static void chair(struct meeting *meeting)
{
    struct tournament tournament = tournament_of_all(meeting);
    tournament_play(&tournament);
}

static void chair_saving(struct meeting *meeting)
{
    (void)meeting;
    if (liveness_collecting())
        safeguard_report();
}

static void test_in_node(struct node_run *run, struct side *side)
{
    enlist(run, side);
    if (!side->players.count)
        result_skip(&run->node->checks[CHECK_MPI_GPU], OUTCOME_NOT_RUN,
                    "no rank has a working GPU");
    open_gpus(side);
    for (int round = 0; sound(side) && round < ring_rounds((int)side->players.count); round++)
        play_in_node(side, round);
}

static const char *why_not(const struct node *node)
{
    struct fact claimed = node->links.device_mpi.claimed;
    if (!job_get()->joined)
        return "MPI was not started";
    if (!fact_known(claimed))
        return "MPI does not say whether it takes device buffers";
    return claimed.value ? NULL : "MPI does not take device buffers";
}

static void on_leader(struct node_run *run)
{
    struct node *node = run->node;
    struct side side = {.node = node};
    double began = clock_now();
    const char *reason = why_not(node);
    if (reason) {
        result_skip(&node->checks[CHECK_MPI_GPU], OUTCOME_NOT_APPLICABLE, "%s", reason);
    } else {
        /* MPI may end the whole job in a way that no guard can catch. */
        node->links.device_mpi.under_way = true;
        collect_save();
    }
    /* So the test starts only once every node's results are safe. */
    meeting_attend(&(struct meeting){.stage = STAGE_SAVED, .chair = reason ? NULL : chair_saving},
                   json_object());
    if (!reason)
        test_in_node(run, &side);
    meeting_attend(&(struct meeting){STAGE_MPI_GPU, chair, serve, &side, {0}},
                   sound(&side) && first_rank_of(&side) ? json_object() : NULL);
    safeguard_withdraw();
    node->links.device_mpi.under_way = false;
    node->checks[CHECK_MPI_GPU].seconds = clock_now() - began;
    free(side.players.at);
}

const struct check check_mpi_gpu = {.on_leader = on_leader};
