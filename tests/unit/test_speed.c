#include <stdlib.h>

#include "analysis/engine/verdict.h"
#include "support/judged.h"
#include "support/synthetic.h"
#include "unit.h"

static struct record fleet;

static void build(int nodes, int gpus)
{
    schema_release(&record_schema, &fleet);
    fleet = synthetic_record((struct synthetic){.nodes = nodes, .gpus = gpus});
}

static struct gpu *gpu_at(int node, int gpu)
{
    return &fleet.nodes.at[node - 1].gpus.at[gpu];
}

static void scale_node(int node, enum check_id check, double factor)
{
    LIST_EACH(struct gpu, gpu, fleet.nodes.at[node - 1].gpus)
        synthetic_scale(gpu, check, factor);
}

START_TEST(thresholds_against_like_gpus)
{
    static const struct {
        enum check_id check;
        double factor;
        const char *expected;
    } cases[] = {
        {CHECK_MEMORY_BANDWIDTH, 0.96, "pass"},
        {CHECK_MEMORY_BANDWIDTH, 0.94, "warn; warn memory-slow n00002.1"},
        {CHECK_MEMORY_BANDWIDTH, 0.89, "fail; fail memory-slow n00002.1"},
        {CHECK_HOST_BANDWIDTH, 0.91, "pass"},
        {CHECK_HOST_BANDWIDTH, 0.89, "warn; warn host-copy-slow n00002.1"},
        {CHECK_HOST_BANDWIDTH, 0.6, "fail; fail host-copy-slow n00002.1"},
        {CHECK_GEMM, 0.91, "pass"},
        {CHECK_GEMM, 0.86, "warn; warn compute-slow n00002.1"},
        {CHECK_GEMM, 0.84, "fail; fail compute-slow n00002.1"},
        {CHECK_LATENCY, 10, "pass"},
        {CHECK_MEMORY_SWEEP, 0.5, "pass"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        build(2, 4);
        synthetic_scale(gpu_at(2, 1), cases[i].check, cases[i].factor);
        ck_assert_str_eq(judged(&fleet), cases[i].expected);
    }
}
END_TEST

START_TEST(a_small_group_only_warns)
{
    for (int gpus = 2; gpus < 4; gpus++) {
        build(1, gpus);
        synthetic_scale(gpu_at(1, 0), CHECK_MEMORY_BANDWIDTH, 0.8);
        ck_assert_str_eq(judged(&fleet), "warn; warn memory-slow n00001.0");
    }
}
END_TEST

START_TEST(a_slow_half_does_not_set_the_standard)
{
    build(2, 2);
    scale_node(1, CHECK_MEMORY_BANDWIDTH, 0.85);
    ck_assert_str_eq(judged(&fleet), "fail; fail memory-slow n00001.0; fail memory-slow n00001.1");
}
END_TEST

START_TEST(faster_gpus_neither_raise_an_alarm_nor_hide_a_straggler)
{
    static const double faster[] = {1.03, 1.3};
    for (size_t i = 0; i < COUNT_OF(faster); i++) {
        build(1, 8);
        for (int gpu = 5; gpu < 8; gpu++)
            synthetic_scale(gpu_at(1, gpu), CHECK_MEMORY_BANDWIDTH, faster[i]);
        ck_assert_str_eq(judged(&fleet), "pass");
        synthetic_scale(gpu_at(1, 0), CHECK_MEMORY_BANDWIDTH, 0.85);
        ck_assert_str_eq(judged(&fleet), "fail; fail memory-slow n00001.0");
    }
}
END_TEST

START_TEST(physics_judges_a_gpu_that_is_alone)
{
    build(1, 1);
    gpu_at(1, 0)->metrics[METRIC_MEMORY].value = 0.74 * 3352;
    ck_assert_str_eq(judged(&fleet), "warn; warn memory-slow n00001.0");
    ck_assert_contains(judged_evidence(&fleet), "74% of the 3,352 that its clock and bus width");
    gpu_at(1, 0)->metrics[METRIC_MEMORY].value = 0.59 * 3352;
    ck_assert_str_eq(judged(&fleet), "fail; fail memory-slow n00001.0");

    build(1, 1);
    gpu_at(1, 0)->metrics[METRIC_D2H].value = 20;
    ck_assert_str_eq(judged(&fleet), "fail; fail host-copy-slow n00001.0");
    gpu_at(1, 0)->state.coherent_host_link = true;
    ck_assert_str_eq(judged(&fleet), "pass");
}
END_TEST

START_TEST(a_path_that_others_may_use_only_warns)
{
    build(2, 4);
    synthetic_scale(gpu_at(1, 2), CHECK_HOST_BANDWIDTH, 0.3);
    fleet.nodes.at[0].system.virtual_machine = true;
    ck_assert_str_eq(judged(&fleet), "warn; warn host-copy-slow n00001.2");
    fleet.nodes.at[0].system.virtual_machine = fleet.nodes.at[0].launch.whole_node = false;
    ck_assert_str_eq(judged(&fleet), "warn; warn host-copy-slow n00001.2");
    ck_assert_contains(judged_evidence(&fleet), "part of a node");
    fleet.nodes.at[0].contract.limits[METRIC_H2D] = fact_of(48);
    ck_assert_str_eq(judged(&fleet), "fail; fail host-copy-slow n00001.2");
}
END_TEST

START_TEST(host_copies_may_differ_more_in_a_vm)
{
    build(4, 1);
    synthetic_scale(gpu_at(1, 0), CHECK_HOST_BANDWIDTH, 0.82);
    ck_assert_str_eq(judged(&fleet), "warn; warn host-copy-slow n00001.0");
    fleet.nodes.at[0].system.virtual_machine = true;
    ck_assert_str_eq(judged(&fleet), "pass");
}
END_TEST

START_TEST(scatter_widens_a_limit_to_twice_its_tolerance_at_most)
{
    static const double speeds[] = {1.08, 1.04, 1.04, 1, 0.96, 0.92, 0.89, 1};
    build(1, COUNT_OF(speeds));
    for (size_t i = 0; i < COUNT_OF(speeds); i++)
        synthetic_scale(gpu_at(1, (int)i), CHECK_MEMORY_BANDWIDTH, speeds[i]);
    ck_assert_str_eq(judged(&fleet), "warn; warn memory-slow n00001.6");
}
END_TEST

START_TEST(copies_from_far_cpus_are_not_held_against_the_gpu)
{
    build(2, 4);
    gpu_at(1, 3)->locality.cores = 0;
    fleet.nodes.at[0].contract.limits[METRIC_H2D] = fact_of(48);
    synthetic_scale(gpu_at(1, 3), CHECK_HOST_BANDWIDTH, 0.55);
    ck_assert_str_eq(judged(&fleet), "pass");
    ck_assert_contains(judged_evidence(&fleet), "not tested: the speed of host copies");
    synthetic_scale(gpu_at(1, 3), CHECK_HOST_BANDWIDTH, 0.5);
    ck_assert_str_eq(judged(&fleet), "warn; warn host-copy-slow n00001.3");
}
END_TEST

START_TEST(unlike_gpus_are_not_compared)
{
    build(3, 4);
    LIST_EACH(struct gpu, gpu, fleet.nodes.at[2].gpus) {
        gpu->metrics[METRIC_GEMM_BF16].value *= 0.2;
        gpu->metrics[METRIC_GEMM_PER_CYCLE].value *= 0.2;
        text_set(&gpu->name, "NVIDIA H20");
    }
    ck_assert_str_eq(judged(&fleet), "pass");

    build(3, 4);
    for (int i = 0; i < 2; i++) {
        gpu_at(1, i)->locality.uplink_sharers = fact_of(2);
        gpu_at(1, i)->metrics[METRIC_H2D_TOGETHER].value /= 2;
    }
    ck_assert_str_eq(judged(&fleet), "pass");
}
END_TEST

START_TEST(copies_together_are_judged_by_the_socket)
{
    build(4, 4);
    gpu_at(1, 0)->metrics[METRIC_H2D_TOGETHER].value -= 11;
    gpu_at(1, 1)->metrics[METRIC_H2D_TOGETHER].value += 11;
    ck_assert_str_eq(judged(&fleet), "pass");
    gpu_at(1, 1)->metrics[METRIC_H2D_TOGETHER].value -= 22;
    ck_assert_str_eq(judged(&fleet),
                     "fail; fail host-copy-slow n00001.0; fail host-copy-slow n00001.1");
}
END_TEST

START_TEST(a_share_of_a_gpu_gets_no_verdict)
{
    build(2, 4);
    synthetic_scale(gpu_at(1, 0), CHECK_MEMORY_BANDWIDTH, 0.2);
    gpu_at(1, 0)->inventory.mps_client = true;
    ck_assert_str_eq(judged(&fleet), "pass");
    ck_assert_contains(judged_evidence(&fleet), "not tested: the speed of GPUs under MPS");
}
END_TEST

START_TEST(latency_fails_only_against_a_profile)
{
    build(1, 2);
    fleet.nodes.at[0].contract.limits[METRIC_LAUNCH_LATENCY] = fact_of(11);
    synthetic_scale(gpu_at(1, 1), CHECK_LATENCY, 3);
    ck_assert_str_eq(judged(&fleet), "fail; fail latency-high n00001.1");
}
END_TEST

START_TEST(a_named_cause_holds_back_only_the_slowness_that_it_explains)
{
    build(4, 4);
    gpu_at(2, 3)->state.pcie.width = fact_of(8);
    synthetic_scale(gpu_at(2, 3), CHECK_HOST_BANDWIDTH, 0.5);
    ck_assert_str_eq(judged(&fleet), "fail; fail pcie-degraded n00002.3");
    synthetic_scale(gpu_at(2, 3), CHECK_GEMM, 0.5);
    ck_assert_str_eq(judged(&fleet),
                     "fail; fail pcie-degraded n00002.3; fail compute-slow n00002.3");
}
END_TEST

START_TEST(a_power_limit_does_not_excuse_memory_far_under_its_peak)
{
    build(4, 4);
    gpu_at(1, 0)->state.power_limit_w = fact_of(400);
    gpu_at(1, 0)->metrics[METRIC_GEMM_BF16].value *= 0.6;
    gpu_at(1, 0)->metrics[METRIC_GEMM_CLOCK].value *= 0.6;
    gpu_at(1, 0)->state.clocks.reasons |= CLOCKS_POWER_CAP;
    ck_assert_str_eq(judged(&fleet), "warn; warn power-limit-low n00001.0");
    synthetic_scale(gpu_at(1, 0), CHECK_MEMORY_BANDWIDTH, 0.3);
    ck_assert_str_eq(judged(&fleet),
                     "fail; fail memory-slow n00001.0; warn power-limit-low n00001.0");
}
END_TEST

START_TEST(figures_give_the_spread_and_the_limit)
{
    build(2, 4);
    synthetic_scale(gpu_at(2, 1), CHECK_MEMORY_BANDWIDTH, 0.5);
    struct verdict *verdict = diagnose(&fleet);
    const struct figure *memory = verdict->figures.at;
    ck_assert_int_eq(memory->metric, METRIC_MEMORY);
    ck_assert_uint_eq(memory->members.count, 8);
    ck_assert_ptr_eq(memory->worst->on.gpu, gpu_at(2, 1));
    ck_assert(memory->worst->value == 1530 && memory->median == 3060 && memory->best == 3060);
    ck_assert_double_eq_tol(memory->limits.fail, 2754, 0.01);
    ck_assert_int_eq(memory->worst->severity, SEVERITY_FAIL);
    verdict_destroy(verdict);
}
END_TEST

START_TEST(a_noisy_fleet_raises_nothing_but_its_stragglers)
{
    fleet = synthetic_record((struct synthetic){.nodes = 2048, .noise = 0.015, .seed = 6});
    ck_assert_str_eq(judged(&fleet), "pass");
    char *expected = xstrdup("fail");
    for (int i = 1; i <= 20; i++) {
        synthetic_scale(gpu_at(100 * i, i % 8), CHECK_MEMORY_BANDWIDTH, 0.85);
        text_append(&expected, "; ", "fail memory-slow n%05d.%d", 100 * i, i % 8);
    }
    ck_assert_str_eq(judged(&fleet), expected);
    free(expected);
}
END_TEST

UNIT_SUITE(speed, host_copies_may_differ_more_in_a_vm,
           scatter_widens_a_limit_to_twice_its_tolerance_at_most, thresholds_against_like_gpus,
           a_small_group_only_warns, a_slow_half_does_not_set_the_standard,
           faster_gpus_neither_raise_an_alarm_nor_hide_a_straggler,
           physics_judges_a_gpu_that_is_alone, a_path_that_others_may_use_only_warns,
           copies_from_far_cpus_are_not_held_against_the_gpu, unlike_gpus_are_not_compared,
           copies_together_are_judged_by_the_socket, a_share_of_a_gpu_gets_no_verdict,
           latency_fails_only_against_a_profile,
           a_named_cause_holds_back_only_the_slowness_that_it_explains,
           a_power_limit_does_not_excuse_memory_far_under_its_peak,
           figures_give_the_spread_and_the_limit, a_noisy_fleet_raises_nothing_but_its_stragglers)
