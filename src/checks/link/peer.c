/* The peer check: every ordered pair of the node's GPUs, in rounds of disjoint pairs. */
#include <limits.h>
#include <stdlib.h>

#include "base/text.h"
#include "checks/link/burn_rounds.h"
#include "checks/link/pair_schedule.h"
#include "checks/link/peer_round.h"

struct peer_test {
    struct node_run *run;
    LIST(struct peer_gpu) peers;
    bool in_burn;
};

static void open_blocks(struct peer_test *test)
{
    struct node_run *run = test->run;
    int able = 0;
    LIST_EACH(struct gpu_slot, slot, run->slots)
        able += slot_has_whole_gpu_at_work(slot);
    if (able < 2)
        return;
    LIST_EACH(struct gpu_slot, slot, run->slots)
        if (slot_has_whole_gpu_at_work(slot))
            slot_order(run, slot, CHECK_PEER, &(struct peer_order){.step = PEER_OPEN});
    LIST_EACH(struct gpu_slot, slot, run->slots) {
        struct peer_gpu peer = {.slot = slot};
        if (slot_has_whole_gpu_at_work(slot))
            slot_collect(slot, &peer.opened);
        if (peer.opened.done)
            *LIST_ADD(test->peers) = peer;
        else
            schema_release(&peer_answer_schema, &peer.opened);
    }
}

static void close_blocks(struct peer_test *test)
{
    LIST_EACH(struct peer_gpu, peer, test->peers)
        slot_order(test->run, peer->slot, CHECK_PEER, &(struct peer_order){.step = PEER_CLOSE});
    LIST_EACH(struct peer_gpu, peer, test->peers) {
        slot_collect(peer->slot, NULL);
        schema_release(&peer_answer_schema, &peer->opened);
    }
    free(test->peers.at);
}

static struct peer_path *find_path(const struct peer_test *test, const struct peer_gpu *from,
                                   const struct peer_gpu *to)
{
    LIST_EACH(struct peer_path, path, test->run->node->links.peers)
        if (text_equal(path->from, from->slot->gpu->uuid) &&
            text_equal(path->to, to->slot->gpu->uuid))
            return path;
    return NULL;
}

/* All at once, so that pointers to them last. */
static void add_paths(const struct peer_test *test)
{
    LIST_EACH(struct peer_gpu, from, test->peers)
        LIST_EACH(struct peer_gpu, to, test->peers)
            if (from != to && !find_path(test, from, to))
                *LIST_ADD(test->run->node->links.peers) = (struct peer_path){
                    .from = xstrdup(from->slot->gpu->uuid),
                    .to = xstrdup(to->slot->gpu->uuid),
                };
}

static void copy_between(const struct peer_test *test, peer_pair_list pairs, bool retest)
{
    static const enum peer_mode first[] = {PEER_SMALL, PEER_ONE_WAY, PEER_ONE_WAY, PEER_BOTH_WAYS};
    static const enum peer_mode again[] = {PEER_ONE_WAY};
    static const enum peer_mode burn[] = {PEER_BOTH_WAYS, PEER_BOTH_WAYS, PEER_BOTH_WAYS};
    if (test->in_burn)
        peer_round_run(test->run, pairs, burn, COUNT_OF(burn));
    else if (retest)
        peer_round_run(test->run, pairs, again, COUNT_OF(again));
    else
        peer_round_run(test->run, pairs, first, COUNT_OF(first));
}

static void measure(void *context, pair_list pairs)
{
    const struct peer_test *test = context;
    peer_pair_list round = {0};
    LIST_EACH(const struct pair, pair, pairs) {
        struct peer_gpu *from = &test->peers.at[pair->a], *to = &test->peers.at[pair->b];
        *LIST_ADD(round) = (struct peer_pair){from, to, find_path(test, from, to), false};
    }
    copy_between(test, round, pairs.count && pairs.at->retest);
    for (size_t i = 0; i < round.count; i++) {
        struct pair *pair = &pairs.at[i];
        struct peer_path *path = round.at[i].path;
        path->alone |= pair->alone;
        pair->measured = fact_known(path->gb_s);
        pair->gb_s = fact_or(path->gb_s, 0);
        /* Without NVSwitch, pairs may share a PCIe link, and a round's figures be low alike. */
        pair->contended = !round.at[i].from->slot->gpu->state.on_nvswitch;
    }
    free(round.at);
}

static bool works_with_any(const struct links *links, const char *uuid)
{
    LIST_EACH(const struct peer_path, path, links->peers)
        if (text_equal(path->from, uuid) && path->result.outcome == OUTCOME_PASSED)
            return true;
    return false;
}

/* A path to a GPU that works with no other says little about this one. Higher is more telling. */
static int weight_of(const struct links *links, const struct peer_path *path)
{
    switch (path->result.outcome) {
    case OUTCOME_FAILED:
        return works_with_any(links, path->to) ? 5 : 2;
    case OUTCOME_NOT_RUN:
    case OUTCOME_UNAVAILABLE:
        return 4;
    case OUTCOME_PASSED:
        return 3;
    default:
        return path->result.outcome == OUTCOME_NOT_APPLICABLE;
    }
}

static void conclude_gpu(const struct links *links, struct gpu *gpu)
{
    const struct result *decisive = NULL;
    int heaviest = 0;
    LIST_EACH(const struct peer_path, path, links->peers) {
        if (!text_equal(path->from, gpu->uuid))
            continue;
        metric_keep_best(METRIC_PEER, &gpu->metrics[METRIC_PEER], path->gb_s);
        int weight = weight_of(links, path);
        decisive = weight > heaviest ? &path->result : decisive;
        heaviest = weight > heaviest ? weight : heaviest;
    }
    struct result *result = &gpu->checks[CHECK_PEER];
    if (!decisive)
        result_skip(result, OUTCOME_NOT_APPLICABLE, "%s",
                    gpu->parent_uuid ? "a MIG slice has no peers" : "no other GPU to copy to");
    else if (decisive->outcome != OUTCOME_PASSED)
        result_skip(result, decisive->outcome, "%s",
                    text_or(decisive->reason, "a copy delivered wrong data"));
}

static void conclude(struct node_run *run)
{
    LIST_EACH(struct gpu_slot, slot, run->slots) {
        struct result *result = &slot->gpu->checks[CHECK_PEER];
        if (result->outcome > OUTCOME_PASSED)
            continue;
        if (!slot->halted)
            conclude_gpu(&run->node->links, slot->gpu);
        else if (result->outcome == OUTCOME_NONE)
            result_skip(result, OUTCOME_NOT_RUN, "%s", slot->halted);
    }
}

static void run_test(struct node_run *run, bool in_burn)
{
    struct peer_test test = {.run = run, .in_burn = in_burn};
    open_blocks(&test);
    add_paths(&test);
    struct pair_schedule schedule = {(int)test.peers.count, PAIRS_ORDERED, INT_MAX, measure, &test};
    unsigned *turn = run_state(run, CHECK_PEER, sizeof *turn);
    if (in_burn)
        pair_schedule_run_round(&schedule, (*turn)++);
    else
        pair_schedule_run(&schedule);
    close_blocks(&test);
    conclude(run);
}

static void on_leader(struct node_run *run)
{
    run_test(run, false);
}

void peer_burn_round(struct node_run *run)
{
    run_test(run, true);
}

const struct check check_peer = {.on_worker = peer_copy_run,
                                 .on_leader = on_leader,
                                 .order = &peer_order_schema,
                                 .answer = &peer_answer_schema};
