/* The peer check: every ordered pair of the node's GPUs, in rounds of disjoint pairs. */
#include "checks/link/peer.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "checks/link/pairing.h"
#include "checks/link/peer_round.h"

/* A path under this share of the node's best is measured again, alone. */
static const double SUSPECT_SHARE = 0.96;

struct table {
    struct node_run *run;
    LIST(struct peer_gpu) peers;
};

static bool can_pair(const struct gpu_slot *slot)
{
    return !slot->halted && !slot->gpu->parent_uuid;
}

static struct table open_table(struct node_run *run)
{
    struct table table = {.run = run};
    int able = 0;
    LIST_EACH(struct gpu_slot, slot, run->slots)
        able += can_pair(slot);
    if (able < 2)
        return table;
    LIST_EACH(struct gpu_slot, slot, run->slots)
        if (can_pair(slot))
            slot_order(run, slot, CHECK_PEER, json_pack("{si}", "step", PEER_OPEN));
    LIST_EACH(struct gpu_slot, slot, run->slots) {
        struct peer_gpu peer = {.slot = slot};
        if (can_pair(slot) && (peer.block = peer_collect(&peer)))
            *LIST_ADD(table.peers) = peer;
    }
    return table;
}

static void close_table(struct table *table)
{
    LIST_EACH(struct peer_gpu, peer, table->peers)
        slot_order(table->run, peer->slot, CHECK_PEER, json_pack("{si}", "step", PEER_CLOSE));
    LIST_EACH(struct peer_gpu, peer, table->peers) {
        json_decref(peer_collect(peer));
        json_decref(peer->block);
    }
    free(table->peers.at);
}

static struct peer_path *find_path(const struct table *table, const struct peer_gpu *from,
                                   const struct peer_gpu *to)
{
    LIST_EACH(struct peer_path, path, table->run->node->links.peers)
        if (text_equal(path->from, from->slot->gpu->uuid) &&
            text_equal(path->to, to->slot->gpu->uuid))
            return path;
    return NULL;
}

/* All at once, so that pointers to them last. */
static void add_paths(const struct table *table)
{
    LIST_EACH(struct peer_gpu, from, table->peers)
        LIST_EACH(struct peer_gpu, to, table->peers)
            if (from != to && !find_path(table, from, to))
                *LIST_ADD(table->run->node->links.peers) = (struct peer_path){
                    .from = xstrdup(from->slot->gpu->uuid),
                    .to = xstrdup(to->slot->gpu->uuid),
                };
}

static void play_round(const struct table *table, int round, bool upward,
                       const enum peer_mode *modes, size_t mode_count)
{
    int count = (int)table->peers.count;
    peer_pair_list pairs = {0};
    for (int i = 0; i < count; i++) {
        int partner = all_pairs_partner(count, round, i);
        if (partner < 0 || (partner > i) != upward)
            continue;
        struct peer_gpu *from = &table->peers.at[i], *to = &table->peers.at[partner];
        *LIST_ADD(pairs) = (struct peer_pair){from, to, find_path(table, from, to), false};
    }
    peer_round_run(table->run, pairs, modes, mode_count);
    LIST_EACH(struct peer_pair, pair, pairs)
        pair->path->alone |= pairs.count == 1;
    free(pairs.at);
}

/* Without NVSwitch, pairs may share a PCIe link, and all of a round's figures may be low alike. */
static bool is_suspect(const struct peer_pair *pair, double best)
{
    const struct peer_path *path = pair->path;
    return fact_known(path->gb_s) && (path->gb_s.value < SUSPECT_SHARE * best ||
                                      !(path->alone || pair->from->slot->gpu->state.on_nvswitch));
}

static void retest_suspects(const struct table *table)
{
    static const enum peer_mode modes[] = {PEER_ONE_WAY, PEER_ONE_WAY};
    double best = 0;
    LIST_EACH(struct peer_path, path, table->run->node->links.peers)
        best = fmax(best, fact_or(path->gb_s, 0));
    LIST_EACH(struct peer_gpu, from, table->peers)
        LIST_EACH(struct peer_gpu, to, table->peers) {
            struct peer_pair pair = {from, to, find_path(table, from, to), false};
            if (!pair.path || !is_suspect(&pair, best))
                continue;
            peer_round_run(table->run, (peer_pair_list){&pair, 1}, modes, COUNT_OF(modes));
            pair.path->alone = true;
        }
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

static void on_leader(struct node_run *run)
{
    static const enum peer_mode modes[] = {PEER_SMALL, PEER_ONE_WAY, PEER_ONE_WAY, PEER_BOTH_WAYS};
    struct table table = open_table(run);
    add_paths(&table);
    for (int turn = 0; turn < 2 * all_pairs_rounds((int)table.peers.count); turn++)
        play_round(&table, turn / 2, turn % 2 == 0, modes, COUNT_OF(modes));
    retest_suspects(&table);
    close_table(&table);
    conclude(run);
}

void peer_burn_round(struct node_run *run)
{
    static const enum peer_mode modes[] = {PEER_BOTH_WAYS, PEER_BOTH_WAYS, PEER_BOTH_WAYS};
    static unsigned calls;
    struct table table = open_table(run);
    add_paths(&table);
    unsigned turns = 2 * all_pairs_rounds((int)table.peers.count);
    if (turns) {
        unsigned turn = calls++ % turns;
        play_round(&table, (int)turn / 2, turn % 2 == 0, modes, COUNT_OF(modes));
    }
    close_table(&table);
    conclude(run);
}

const struct check check_peer = {.on_worker = peer_copy_run, .on_leader = on_leader};
