#include <math.h>

#include "checks/link/pair_schedule.h"
#include "model/links.h"
#include "unit.h"

enum {
    MOST = 70
};

static const double FULL_GB_S = 48;

/* Ends of given speeds, and what the schedule has done with them. */
struct fabric {
    double speeds[MOST];
    double slow_links[MOST][MOST]; /* 0 where the ends alone set the speed */
    bool contended;
    int rounds, retests;
    int met[MOST][MOST], met_alone[MOST][MOST], cleared[MOST][MOST];
};

static struct fabric fabric;

static void measure(void *unused, pair_list pairs)
{
    (void)unused;
    bool busy[MOST] = {false};
    fabric.rounds += pairs.count && !pairs.at->retest;
    LIST_EACH(struct pair, pair, pairs) {
        int a = pair->a, b = pair->b;
        ck_assert(a >= 0 && b >= 0 && a != b && !busy[a] && !busy[b]);
        ck_assert(!pair->alone || pairs.count == 1);
        busy[a] = busy[b] = true;
        fabric.retests += pair->retest;
        fabric.met[a][b] += !pair->retest;
        fabric.met_alone[a][b] += pair->alone;
        fabric.cleared[a][b] += pair->cleared;
        double link = fabric.slow_links[a][b];
        pair->measured = true;
        pair->gb_s = link > 0 ? link : fmin(fabric.speeds[a], fabric.speeds[b]);
        pair->under_rate = pair->gb_s < FULL_GB_S;
        pair->under_floor = pair->gb_s < FULL_GB_S / 2;
        pair->contended = fabric.contended;
    }
}

static void reset(void)
{
    fabric = (struct fabric){0};
    for (int i = 0; i < MOST; i++)
        fabric.speeds[i] = FULL_GB_S;
}

static struct pair_schedule schedule_of(int count, enum pairing pairing)
{
    return (struct pair_schedule){count, pairing, 4 * count, measure, NULL};
}

static void run(int count, enum pairing pairing)
{
    struct pair_schedule schedule = schedule_of(count, pairing);
    pair_schedule_run(&schedule);
}

static int either_way(int counts[MOST][MOST], int a, int b)
{
    return counts[a][b] + counts[b][a];
}

START_TEST(sound_ends_meet_as_their_pairing_says_and_no_more)
{
    for (int count = 0; count <= 40; count++)
        for (enum pairing pairing = PAIRS_RING; pairing <= PAIRS_ORDERED; pairing++) {
            reset();
            run(count, pairing);
            ck_assert_int_eq(fabric.retests, 0);
            int most_rounds[] = {2 + count % 2, count, 2 * count};
            ck_assert_int_le(fabric.rounds, most_rounds[pairing]);
            for (int a = 0; a < count; a++)
                for (int b = a + 1; b < count; b++) {
                    bool neighbours = b - a == 1 || b - a == count - 1;
                    ck_assert(fabric.met[a][b] == (pairing != PAIRS_RING || neighbours) &&
                              fabric.met[b][a] == (pairing == PAIRS_ORDERED));
                }
        }
}
END_TEST

START_TEST(past_the_limit_of_rounds_neighbours_still_meet)
{
    reset();
    run(MOST, PAIRS_ALL);
    ck_assert_int_eq(fabric.rounds, ALL_PAIRS_ROUND_LIMIT + 2);
    for (int a = 0; a < MOST; a++)
        ck_assert_int_ge(either_way(fabric.met, a, (a + 1) % MOST), 1);
}
END_TEST

START_TEST(a_burn_goes_through_all_rounds_in_turn)
{
    reset();
    struct pair_schedule schedule = schedule_of(4, PAIRS_ORDERED);
    for (unsigned turn = 0; turn < 2 * 6; turn++)
        pair_schedule_run_round(&schedule, turn);
    for (int a = 0; a < 4; a++)
        for (int b = 0; b < 4; b++)
            ck_assert_int_eq(fabric.met[a][b], a == b ? 0 : 2);
}
END_TEST

START_TEST(slow_ends_meet_two_good_ones_alone)
{
    uint64_t random = 5;
    for (int trial = 0; trial < 300; trial++) {
        int count = 12 + unit_random_below(&random, 28), slow = trial % 4;
        reset();
        for (int i = 0; i < slow; i++)
            fabric.speeds[unit_random_below(&random, count)] = FULL_GB_S / 2;
        run(count, PAIRS_RING);
        ck_assert_int_le(fabric.retests, 3 * (intmax_t)slow);

        for (int a = 0; a < count; a++) {
            bool good = fabric.speeds[a] == FULL_GB_S;
            int good_partners = 0;
            for (int b = 0; b < count; b++)
                good_partners +=
                    fabric.speeds[b] == FULL_GB_S &&
                    (either_way(fabric.met_alone, a, b) || (good && either_way(fabric.met, a, b)));
            ck_assert_int_ge(good_partners, good ? 1 : 2);
        }
    }
}
END_TEST

START_TEST(a_slow_link_is_repeated_once)
{
    reset();
    fabric.slow_links[2][3] = 30;
    run(5, PAIRS_RING);
    ck_assert(fabric.retests == 1 && fabric.met_alone[2][3] == 1 && fabric.cleared[2][3] == 1);
}
END_TEST

START_TEST(where_every_second_end_is_slow_the_good_ones_meet)
{
    reset();
    for (int i = 1; i < 8; i += 2)
        fabric.speeds[i] = FULL_GB_S / 2;
    run(8, PAIRS_RING);
    ck_assert_int_eq(fabric.met[0][2], 1);
}
END_TEST

START_TEST(where_all_are_under_their_floor_each_end_goes_alone)
{
    for (int count = 4; count <= 9; count++) {
        reset();
        for (int i = 0; i < count; i++)
            fabric.speeds[i] = 1;
        run(count, PAIRS_RING);
        ck_assert_int_eq(fabric.retests, (count + 1) / 2);
        for (int a = 0; a < count; a++) {
            int alone = 0;
            for (int b = 0; b < count; b++)
                alone += either_way(fabric.met_alone, a, b);
            ck_assert_int_ge(alone, 1);
        }
    }
}
END_TEST

START_TEST(ordered_paths_go_again_if_slow_or_contended)
{
    reset();
    fabric.slow_links[3][1] = 30;
    run(4, PAIRS_ORDERED);
    ck_assert(fabric.retests == 3 && fabric.met_alone[3][1] == 3);

    reset();
    fabric.contended = true;
    run(4, PAIRS_ORDERED);
    ck_assert_int_eq(fabric.retests, 12);

    reset();
    fabric.contended = true;
    fabric.slow_links[0][1] = fabric.slow_links[1][0] = fabric.slow_links[3][1] = 30;
    run(4, PAIRS_ORDERED);
    ck_assert(fabric.met_alone[0][1] == 1 && fabric.met_alone[3][1] == 3);
}
END_TEST

UNIT_SUITE(pairing, sound_ends_meet_as_their_pairing_says_and_no_more,
           past_the_limit_of_rounds_neighbours_still_meet, a_burn_goes_through_all_rounds_in_turn,
           slow_ends_meet_two_good_ones_alone, a_slow_link_is_repeated_once,
           where_every_second_end_is_slow_the_good_ones_meet,
           where_all_are_under_their_floor_each_end_goes_alone,
           ordered_paths_go_again_if_slow_or_contended)
