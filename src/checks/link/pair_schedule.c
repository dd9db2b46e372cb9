#include "checks/link/pair_schedule.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/statistics.h"
#include "model/links.h"

/* Stricter than any rule, so that whatever a rule would name has been measured alone. */
static const double GOOD_SHARE = 0.96;

enum {
    GOOD_PARTNERS = 2, /* that a slow end meets */
    PATH_RETESTS = 3,  /* of a path that stays slow */
};

/* The partner of `end` in a round, or -1 if it has none. */
typedef int partner_function(int count, int round, int end);

static int all_pairs_rounds(int count)
{
    return count < 2 ? 0 : count - 1 + count % 2;
}

/* The circle method: the ends face each other across an axis that turns from round to round. */
static int all_pairs_partner(int count, int round, int end)
{
    int circle = (count - 1) | 1;
    if (end == circle)
        return round;
    if (end == round)
        return circle < count ? circle : -1;
    return (2 * round - end + circle) % circle;
}

/* Two rounds, and a third for one pair if the count is odd. */
static int ring_rounds(int count)
{
    return count <= 2 ? all_pairs_rounds(count) : 2 + count % 2;
}

static int ring_partner(int count, int round, int end)
{
    int last = count - 1;
    int partner = round == 2 ? -1 : end + (end % 2 == round ? 1 : -1);
    if (partner >= 0 && partner <= last)
        return partner;
    int closing_round = 1 + count % 2;
    return round == closing_round && (end == 0 || end == last) ? last - end : -1;
}

static int next_but_one(int count, int round, int end)
{
    (void)round;
    return (end ^ 2) < count ? end ^ 2 : -1;
}

/* Adds the pairs that were measured to `results`. */
static void run_round(const struct pair_schedule *schedule, partner_function *partner_of, int round,
                      bool downward, pair_list *results)
{
    pair_list pairs = {0};
    for (int a = 0; a < schedule->ends; a++) {
        int b = partner_of(schedule->ends, round, a);
        if (b >= 0 && (b < a) == downward)
            *LIST_ADD(pairs) = (struct pair){.a = a, .b = b, .alone = schedule->ends < 4};
    }
    schedule->measure(schedule->context, pairs);
    LIST_EACH(const struct pair, pair, pairs)
        if (pair->measured)
            *LIST_ADD(*results) = *pair;
    free(pairs.at);
}

static int round_count(const struct pair_schedule *schedule)
{
    if (schedule->pairing == PAIRS_RING)
        return ring_rounds(schedule->ends);
    int rounds = all_pairs_rounds(schedule->ends);
    return schedule->pairing == PAIRS_ORDERED ? 2 * rounds : MIN(rounds, ALL_PAIRS_ROUND_LIMIT);
}

static void run_numbered_round(const struct pair_schedule *schedule, int round, pair_list *results)
{
    if (schedule->pairing == PAIRS_ORDERED)
        run_round(schedule, all_pairs_partner, round / 2, round % 2, results);
    else
        run_round(schedule, schedule->pairing == PAIRS_RING ? ring_partner : all_pairs_partner,
                  round, false, results);
}

static struct pair measure_alone(const struct pair_schedule *schedule, struct pair suspect)
{
    struct pair pair = {suspect.a, suspect.b, true, true, suspect.cleared, .measured = false};
    schedule->measure(schedule->context, (pair_list){&pair, 1});
    return pair;
}

static bool is_slow_path(pair_list results, const struct pair *path, bool among_all)
{
    LIST_EACH(const struct pair, other, results) {
        bool reverse = other->a == path->b && other->b == path->a;
        if ((among_all || reverse) && path->gb_s < GOOD_SHARE * other->gb_s)
            return true;
    }
    return false;
}

/*
 * Where every path has its own figure, each that is slow, or may have been slowed, is repeated. One
 * that stays slow gets further turns. Contended paths may differ by design, so for those turns each
 * is held only to its other direction.
 */
static void retest_paths(const struct pair_schedule *schedule, pair_list results)
{
    int left = schedule->retest_limit;
    for (int turn = 0; turn < PATH_RETESTS; turn++)
        LIST_EACH(struct pair, pair, results) {
            bool slow = is_slow_path(results, pair, turn == 0 || !pair->contended);
            if ((slow || (pair->contended && !pair->alone)) && left-- > 0) {
                pair->gb_s = fmax(pair->gb_s, measure_alone(schedule, *pair).gb_s);
                pair->alone = true;
            }
        }
}

struct end {
    bool measured;
    double best;
    int good_partners; /* that it has met alone */
};

/* Gives the least figure that counts as good. */
static double sum_up_ends(pair_list results, struct end *ends, int count)
{
    LIST_EACH(const struct pair, pair, results) {
        ends[pair->a] = (struct end){true, fmax(ends[pair->a].best, pair->gb_s), 0};
        ends[pair->b] = (struct end){true, fmax(ends[pair->b].best, pair->gb_s), 0};
    }
    LIST(double) bests = {0};
    for (int i = 0; i < count; i++)
        if (ends[i].best > 0)
            *LIST_ADD(bests) = ends[i].best;
    double good = bests.count ? GOOD_SHARE * sort_for_median(bests.at, bests.count) : INFINITY;
    free(bests.at);
    LIST_EACH(const struct pair, pair, results) {
        ends[pair->a].good_partners += pair->alone && ends[pair->b].best >= good;
        ends[pair->b].good_partners += pair->alone && ends[pair->a].best >= good;
    }
    return good;
}

/* The nearest good end, as neighbours tend to share a switch. One that it has not met comes first.
 */
static int find_good_partner(pair_list results, const struct end *ends, int count, int suspect,
                             double good)
{
    int *distance = xcalloc(count, sizeof *distance);
    LIST_EACH(const struct pair, pair, results)
        if (pair->a == suspect || pair->b == suspect)
            distance[pair->a + pair->b - suspect] = pair->alone ? -1 : count;
    int partner = -1;
    for (int i = 0; i < count; i++) {
        if (distance[i] < 0 || ends[i].best < good)
            continue;
        distance[i] += abs(i - suspect);
        if (partner < 0 || distance[i] < distance[partner])
            partner = i;
    }
    free(distance);
    return partner;
}

static bool next_slow_end(pair_list results, const struct end *ends, int count, double good,
                          struct pair *next)
{
    int good_ends = 0, worst = -1;
    for (int i = 0; i < count; i++)
        good_ends += ends[i].best >= good;
    for (int i = 0; i < count; i++)
        if (ends[i].measured && ends[i].best < good &&
            ends[i].good_partners < MIN(good_ends, GOOD_PARTNERS) &&
            (worst < 0 || ends[i].best < ends[worst].best))
            worst = i;
    if (worst >= 0)
        *next =
            (struct pair){.a = worst, .b = find_good_partner(results, ends, count, worst, good)};
    return worst >= 0;
}

static bool next_slow_link(pair_list results, const struct end *ends, double good,
                           struct pair *next)
{
    const struct pair *worst = NULL;
    LIST_EACH(const struct pair, pair, results)
        if (!pair->alone && pair->gb_s < (worst ? worst->gb_s : good) &&
            ends[pair->a].best >= good && ends[pair->b].best >= good)
            worst = pair;
    if (worst)
        *next = (struct pair){.a = worst->a, .b = worst->b, .cleared = true};
    return worst;
}

/* Where all are slow none stands out, and only a pair alone shows that it is not congestion. */
static bool next_under_floor(pair_list results, int count, struct pair *next)
{
    bool *known = xcalloc(count, sizeof *known);
    LIST_EACH(const struct pair, pair, results)
        if (pair->alone || !pair->under_floor)
            known[pair->a] = known[pair->b] = true;
    int most = 0;
    LIST_EACH(const struct pair, pair, results) {
        int unknown = !known[pair->a] + !known[pair->b];
        if (unknown > most) {
            most = unknown;
            *next = (struct pair){.a = pair->a, .b = pair->b};
        }
    }
    free(known);
    return most > 0;
}

static void note_retest(pair_list *results, struct pair again)
{
    LIST_EACH(struct pair, pair, *results)
        if ((pair->a == again.a && pair->b == again.b) ||
            (pair->a == again.b && pair->b == again.a)) {
            pair->gb_s = fmax(pair->gb_s, again.gb_s);
            pair->alone = true;
            return;
        }
    *LIST_ADD(*results) = again;
}

/*
 * An end that was slow with every partner meets two that are known to be good. Then each slow pair
 * of two good ends is repeated. The slowest go first. Last, each end that has only been under its
 * floor goes alone.
 */
static void retest_ends(const struct pair_schedule *schedule, pair_list *results)
{
    bool found = true;
    for (int i = 0; found && i < schedule->retest_limit; i++) {
        struct end *ends = xcalloc(schedule->ends, sizeof *ends);
        struct pair next = {0};
        double good = sum_up_ends(*results, ends, schedule->ends);
        found = next_slow_end(*results, ends, schedule->ends, good, &next) ||
                next_slow_link(*results, ends, good, &next) ||
                next_under_floor(*results, schedule->ends, &next);
        free(ends);
        if (found)
            note_retest(results, measure_alone(schedule, next));
    }
}

static bool all_under_rate(pair_list results)
{
    LIST_EACH(const struct pair, pair, results)
        if (!pair->under_rate)
            return false;
    return results.count;
}

void pair_schedule_run(const struct pair_schedule *schedule)
{
    pair_list results = {0};
    /* Past the limit an end might otherwise never meet its neighbours, its fastest partners. */
    if (schedule->pairing == PAIRS_ALL && all_pairs_rounds(schedule->ends) > ALL_PAIRS_ROUND_LIMIT)
        for (int round = 0; round < ring_rounds(schedule->ends); round++)
            run_round(schedule, ring_partner, round, false, &results);
    for (int round = 0; round < round_count(schedule); round++)
        run_numbered_round(schedule, round, &results);
    /* If every second end is slow, every pair of neighbours is, and none stands out. */
    if (schedule->pairing == PAIRS_RING && schedule->ends > 3 && all_under_rate(results))
        run_round(schedule, next_but_one, 0, false, &results);

    if (schedule->pairing == PAIRS_ORDERED)
        retest_paths(schedule, results);
    else
        retest_ends(schedule, &results);
    free(results.at);
}

void pair_schedule_run_round(const struct pair_schedule *schedule, unsigned turn)
{
    pair_list results = {0};
    unsigned rounds = round_count(schedule);
    if (rounds)
        run_numbered_round(schedule, (int)(turn % rounds), &results);
    free(results.at);
}
