#include "analysis/engine/groups.h"
#include "unit.h"

static struct groups *gather(const double *values, size_t count)
{
    struct groups *groups = groups_create();
    for (size_t i = 0; i < count; i++) {
        groups_add(groups, "like", values[i]);
        groups_add(groups, "unlike", 1);
    }
    return groups;
}

static enum severity judge(const double *values, size_t count, double value)
{
    struct groups *groups = gather(values, count);
    struct limits limits = limits_of_group(groups_find(groups, "like"), 0.05, 0.10);
    groups_destroy(groups);
    return limits_judge(limits, value);
}

START_TEST(an_outlier_moves_neither_median_nor_mode)
{
    struct groups *groups = gather((double[]){16, 1, 16, 8, 16}, 5);
    const struct group *group = groups_find(groups, "like");
    ck_assert_double_eq(group->median, 16);
    ck_assert_double_eq(group->sigma, 0);
    ck_assert_double_eq(group->mode, 16);
    ck_assert_uint_eq(group->mode_count, 3);
    ck_assert_ptr_null(groups_find(groups, "other"));
    groups_destroy(groups);
}
END_TEST

START_TEST(limits_follow_shares_noise_and_group_size)
{
    const double steady[] = {100, 100, 100, 100}, noisy[] = {94, 97, 100, 103, 106};
    ck_assert_int_eq(judge(steady, 4, 96), SEVERITY_NONE);
    ck_assert_int_eq(judge(steady, 4, 94), SEVERITY_WARN);
    ck_assert_int_eq(judge(steady, 4, 89), SEVERITY_FAIL);
    ck_assert_int_eq(judge(steady, 3, 10), SEVERITY_WARN);
    ck_assert_int_eq(judge(noisy, 5, 80), SEVERITY_NONE);
    ck_assert_int_eq(judge(noisy, 5, 70), SEVERITY_FAIL);
}
END_TEST

UNIT_SUITE(groups, an_outlier_moves_neither_median_nor_mode,
           limits_follow_shares_noise_and_group_size)
