#include "checks/link/pair_schedule.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "checks/link/note.h"
#include "checks/link/pairing.h"
#include "checks/link/suspects.h"
#include "model/checks.h"
#include "runtime/event_loop.h"
#include "runtime/mpi/job.h"

/* Sound ports reach more than this share of their rate. */
static const double FULL_RATE = 0.9;

typedef int partner_function(int count, int round, int player);

struct tournament tournament_of_all(struct meeting *meeting)
{
    struct tournament tournament = {.meeting = meeting};
    LIST_EACH(struct member, member, meeting->members)
        *LIST_ADD(tournament.players) = member;
    return tournament;
}

static void call_pair(const struct tournament *tournament, struct bout pair)
{
    static int number;
    struct member *ends[] = {tournament->players.at[pair.a], tournament->players.at[pair.b]};
    if (team_node_absent(ends[0]->node) || team_node_absent(ends[1]->node))
        return;
    number = (number + 1) % (1 << 30);
    for (int i = 0; i < 2; i++)
        ends[i]->order = json_pack("{sisisbsbsb}", "partner", ends[!i]->node, "number", number,
                                   "leads", i == 0, "alone", pair.alone, "cleared", pair.cleared);
}

/* False if the bout did not take place. */
static bool score(const struct tournament *tournament, struct bout *pair)
{
    const json_t *a = tournament->players.at[pair->a]->answer;
    const json_t *b = tournament->players.at[pair->b]->answer;
    pair->gb_s = fmin(note_number(a, "gb_s"), note_number(b, "gb_s"));
    pair->under_rate = note_flag(a, "under_rate") || note_flag(b, "under_rate");
    return json_object_get(a, "gb_s") && json_object_get(b, "gb_s");
}

static void play_round(const struct tournament *tournament, partner_function *partner_of, int round,
                       bout_list *bouts)
{
    int count = (int)tournament->players.count;
    bout_list pairs = {0};
    for (int a = 0; a < count; a++) {
        int b = partner_of(count, round, a);
        if (b > a)
            *LIST_ADD(pairs) = (struct bout){.a = a, .b = b, .alone = count < 4};
    }
    LIST_EACH(struct bout, pair, pairs)
        call_pair(tournament, *pair);
    meeting_round(tournament->meeting);
    LIST_EACH(struct bout, pair, pairs)
        if (score(tournament, pair))
            *LIST_ADD(*bouts) = *pair;
    free(pairs.at);
}

static void retest(const struct tournament *tournament, bout_list *bouts)
{
    struct bout pair;
    for (int i = 0; i < tournament->retest_limit &&
                    suspects_next(bouts, (int)tournament->players.count, &pair);
         i++) {
        pair.alone = true;
        call_pair(tournament, pair);
        meeting_round(tournament->meeting);
        score(tournament, &pair);
        suspects_note_again(bouts, pair);
    }
}

static bool all_under_rate(const bout_list *bouts)
{
    LIST_EACH(const struct bout, bout, *bouts)
        if (!bout->under_rate)
            return false;
    return bouts->count;
}

void tournament_play(struct tournament *tournament)
{
    int count = (int)tournament->players.count;
    int rounds = tournament->all_pairs ? all_pairs_rounds(count) : 0;
    bout_list bouts = {0};
    /* Past the limit a node might otherwise never meet its neighbours, its fastest partners. */
    if (!rounds || rounds > ALL_PAIRS_ROUND_LIMIT)
        for (int round = 0; round < ring_rounds(count); round++)
            play_round(tournament, ring_partner, round, &bouts);
    /* If every second player is slow, every pair of neighbours is, and none stands out. */
    if (!rounds && count > 3 && all_under_rate(&bouts))
        play_round(tournament, skip_partner, 0, &bouts);
    for (int round = 0; round < rounds && round < ALL_PAIRS_ROUND_LIMIT; round++)
        play_round(tournament, all_pairs_partner, round, &bouts);
    retest(tournament, &bouts);
    free(bouts.at);
    free(tournament->players.at);
}

void tournament_play_next_round(struct tournament *tournament)
{
    static unsigned calls;
    unsigned rounds = ring_rounds((int)tournament->players.count);
    bout_list bouts = {0};
    if (rounds)
        play_round(tournament, ring_partner, (int)(calls++ % rounds), &bouts);
    free(bouts.at);
    free(tournament->players.at);
}

struct match match_from(const json_t *order)
{
    return (struct match){note_int(order, "partner"), note_int(order, "number"),
                          note_flag(order, "leads"), note_flag(order, "alone"),
                          note_flag(order, "cleared")};
}

static struct node_path *path_to(node_path_list *paths, int node, const char *nic)
{
    LIST_EACH(struct node_path, path, *paths)
        if (path->peer_index == node && text_equal(path->nic, nic))
            return path;
    struct node_path *path = LIST_ADD(*paths);
    path->peer = xstrdup(job_get()->nodes[node].host);
    path->peer_index = node;
    path->nic = xstrdup(nic);
    return path;
}

json_t *match_record(const struct match *match, node_path_list *paths, struct node_path *measured,
                     const struct rdma_port *port)
{
    struct node_path *path = path_to(paths, match->partner, measured->nic);
    if (fact_or(measured->gb_s, 0) > fact_or(path->gb_s, 0)) {
        path->gb_s = measured->gb_s;
        path->transport = measured->transport;
        free(path->carrier);
        path->carrier = xstrdup(measured->carrier);
    }
    metric_keep_best(METRIC_COPY_LATENCY, &path->latency_us, measured->latency_us);
    path->alone |= match->alone && measured->result.outcome != OUTCOME_NOT_RUN;
    path->cleared |= match->cleared;
    result_combine(&path->result, &measured->result);

    double rate_gb_s = port ? fact_or(port->rate_gbit_s, 0) / 8 : 0;
    json_t *answer = json_pack("{sb}", "under_rate", measured->gb_s.value < FULL_RATE * rate_gb_s);
    if (measured->result.outcome == OUTCOME_PASSED)
        json_object_set_new(answer, "gb_s", json_real(measured->gb_s.value));
    else if (measured->result.outcome == OUTCOME_FAILED)
        json_object_set_new(answer, "gb_s", json_real(0));
    schema_release(&node_path_schema, measured);
    return answer;
}

void paths_conclude(const node_path_list *paths, const char *nic, struct result *result)
{
    const struct result *worst = NULL;
    bool works = false, broken = false;
    LIST_EACH(const struct node_path, path, *paths) {
        if (!text_equal(path->nic, nic))
            continue;
        works |= path->result.outcome == OUTCOME_PASSED;
        broken |= path->result.outcome == OUTCOME_FAILED && path->cleared;
        if (!worst || path->result.outcome > worst->outcome)
            worst = &path->result;
    }
    if (works && !broken) {
        free(result->reason);
        result->reason = NULL;
        result->outcome = OUTCOME_PASSED;
    } else if (worst) {
        result_skip(result, worst->outcome, "%s", text_or(worst->reason, "a transfer failed"));
    } else {
        result_skip(result, OUTCOME_NOT_RUN, "no other node took part");
    }
}
