#include "analysis/engine/groups.h"
#include "analysis/engine/majority.h"
#include "unit.h"

START_TEST(an_outlier_does_not_move_the_median)
{
    static const double values[] = {16, 1, 16, 8, 16};
    struct groups *groups = groups_create();
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        groups_add(groups, "like", values[i]);
        groups_add(groups, "unlike", 1);
    }
    ck_assert_double_eq(groups_find(groups, "like")->median, 16);
    ck_assert_ptr_null(groups_find(groups, "other"));
    groups_destroy(groups);
}
END_TEST

START_TEST(only_a_clear_majority_fails_the_odd_one)
{
    static const struct {
        int sixteens, eights;
        enum severity of_eight;
    } cases[] = {{0, 1, SEVERITY_NONE},
                 {1, 1, SEVERITY_WARN},
                 {2, 2, SEVERITY_WARN},
                 {2, 1, SEVERITY_FAIL},
                 {1, 2, SEVERITY_NONE}};
    const struct like_key kind = {.text = "like"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (int backwards = 0; backwards < 2; backwards++) {
            struct poll poll = {0};
            int count = cases[i].sixteens + cases[i].eights;
            for (int vote = 0; vote < count; vote++)
                poll_add_fact(
                    &poll, &kind, NULL,
                    fact_of((backwards ? count - 1 - vote : vote) < cases[i].sixteens ? 16 : 8));
            ck_assert_int_eq(majority_judge(poll_result(&poll, &kind), 8), cases[i].of_eight);
            ck_assert_int_eq(majority_judge(poll_result(&poll, &kind), 16), SEVERITY_NONE);
            poll_release(&poll);
        }
}
END_TEST

UNIT_SUITE(groups, an_outlier_does_not_move_the_median, only_a_clear_majority_fails_the_odd_one)
