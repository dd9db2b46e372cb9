#include "base/duration.h"
#include "unit.h"

START_TEST(takes_what_people_type)
{
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {{"90", 90},     {"30s", 30},       {"500ms", 0.5},
                 {"1.5m", 90},   {"10 min", 600},   {"1h30m", 5400},
                 {"2D", 172800}, {"1:30:00", 5400}, {"1h 1s", 3601}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double seconds = 0;
        ck_assert_int_eq(duration_parse(cases[i].text, &seconds, &(struct error){0}), 0);
        ck_assert_double_eq(seconds, cases[i].seconds);
    }
}
END_TEST

START_TEST(refuses_the_rest)
{
    static const char *const cases[] = {"",    "0",    "-5",   "1h30", "10:00", "nan",    "inf",
                                        "1e3", "0x10", "366d", "5x",   "1..5s", "1:99:00"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_msg(duration_parse(cases[i], &(double){0}, &(struct error){0}) < 0, "took '%s'",
                      cases[i]);
}
END_TEST

START_TEST(reads_back_what_it_prints)
{
    uint64_t seed = 1;
    for (int i = 0; i < 1000; i++) {
        double seconds = 1 + unit_random_below(&seed, 1 << (1 + i % 24)), back;
        const struct duration_text printed = duration_format(seconds);
        ck_assert_int_eq(duration_parse(printed.text, &back, &(struct error){0}), 0);
        ck_assert_double_eq_tol(back, seconds, seconds / 20);
    }
}
END_TEST

UNIT_SUITE(duration, takes_what_people_type, refuses_the_rest, reads_back_what_it_prints)
