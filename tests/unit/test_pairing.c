#include <math.h>
#include <stdlib.h>

#include "checks/link/pairing.h"
#include "checks/link/suspects.h"
#include "unit.h"

enum {
    MOST = 40
};

/* Counts how often each pair meets, and checks that every round is a matching. */
static void play(int count, int rounds, int (*partner_of)(int, int, int), int met[MOST][MOST])
{
    for (int round = 0; round < rounds; round++)
        for (int player = 0; player < count; player++) {
            int partner = partner_of(count, round, player);
            if (partner < 0)
                continue;
            ck_assert(partner < count && partner != player);
            ck_assert_int_eq(partner_of(count, round, partner), player);
            met[player][partner]++;
        }
}

START_TEST(all_pairs_meet_once)
{
    for (int count = 1; count <= MOST; count++) {
        int met[MOST][MOST] = {{0}};
        ck_assert_int_le(all_pairs_rounds(count), count - 1 + count % 2);
        play(count, all_pairs_rounds(count), all_pairs_partner, met);
        for (int a = 0; a < count; a++)
            for (int b = 0; b < a; b++)
                ck_assert_int_eq(met[a][b], 1);
    }
}
END_TEST

START_TEST(a_ring_gives_each_its_two_neighbours)
{
    for (int count = 2; count <= MOST; count++) {
        int met[MOST][MOST] = {{0}};
        play(count, ring_rounds(count), ring_partner, met);
        for (int a = 0; a < count; a++)
            for (int b = 0; b < a; b++)
                ck_assert_int_eq(met[a][b], a - b == 1 || a - b == count - 1);
    }
    ck_assert_int_eq(ring_rounds(2048), 2);
}
END_TEST

static bout_list ring_of(const double *speeds, int count)
{
    bout_list bouts = {0};
    for (int a = 0, b = 1; a < count; a++, b = (a + 1) % count)
        *LIST_ADD(bouts) = (struct bout){.a = a, .b = b, .gb_s = fmin(speeds[a], speeds[b])};
    return bouts;
}

static int retest(bout_list *bouts, const double *speeds, int count)
{
    int retests = 0;
    for (struct bout next; suspects_next(bouts, count, &next); retests++) {
        ck_assert(next.b >= 0 && next.b < count && next.a != next.b && retests < 4 * count);
        next.gb_s = fmin(speeds[next.a], speeds[next.b]);
        suspects_note_again(bouts, next);
    }
    return retests;
}

START_TEST(slow_players_meet_two_good_ones_alone)
{
    uint64_t random = 5;
    for (int trial = 0; trial < 300; trial++) {
        double speeds[MOST];
        int count = 12 + unit_random_below(&random, MOST - 12), slow = trial % 4;
        for (int i = 0; i < count; i++)
            speeds[i] = 48;
        for (int i = 0; i < slow; i++)
            speeds[unit_random_below(&random, count)] = 24;
        bout_list bouts = ring_of(speeds, count);
        ck_assert_int_le(retest(&bouts, speeds, count), 3 * (intmax_t)slow);

        int good_partners[MOST] = {0};
        LIST_EACH(const struct bout, bout, bouts) {
            good_partners[bout->a] += speeds[bout->b] == 48 && (bout->alone || bout->gb_s == 48);
            good_partners[bout->b] += speeds[bout->a] == 48 && (bout->alone || bout->gb_s == 48);
        }
        for (int i = 0; i < count; i++)
            ck_assert_int_ge(good_partners[i], speeds[i] == 48 ? 1 : 2);
        free(bouts.at);
    }
}
END_TEST

START_TEST(a_slow_link_is_repeated_once)
{
    const double speeds[] = {48, 48, 48, 48, 48};
    bout_list bouts = ring_of(speeds, COUNT_OF(speeds));
    bouts.at[2].gb_s = 30;
    ck_assert_int_eq(retest(&bouts, speeds, COUNT_OF(speeds)), 1);
    ck_assert(bouts.at[2].alone && bouts.at[2].gb_s == 48);
    free(bouts.at);
}
END_TEST

UNIT_SUITE(pairing, all_pairs_meet_once, a_ring_gives_each_its_two_neighbours,
           slow_players_meet_two_good_ones_alone, a_slow_link_is_repeated_once)
