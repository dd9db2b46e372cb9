#include "analysis/engine/verdict.h"
#include "support/judged.h"
#include "support/synthetic.h"
#include "unit.h"

static struct record record;
static struct verdict *verdict;

static struct gpu *healthy_gpu(void)
{
    record = synthetic_record((struct synthetic){.nodes = 2, .gpus = 4});
    return &record.nodes.at[1].gpus.at[2];
}

static void assert_verdict(enum verdict_kind kind, int passed, int failed, int not_run)
{
    verdict = diagnose(&record);
    ck_assert_str_eq(verdict_kind_name(verdict->kind), verdict_kind_name(kind));
    ck_assert_int_eq(verdict->gpus.passed, passed);
    ck_assert_int_eq(verdict->gpus.failed, failed);
    ck_assert_int_eq(verdict->gpus.not_run, not_run);
    verdict_destroy(verdict);
    schema_release(&record_schema, &record);
}

START_TEST(a_healthy_record_passes)
{
    healthy_gpu();
    assert_verdict(VERDICT_PASS, 8, 0, 0);
}
END_TEST

START_TEST(no_wanted_check_can_be_missing_from_a_pass)
{
    for (int id = 0; id < CHECK_COUNT; id++) {
        struct gpu *gpu = healthy_gpu();
        struct node *node = &record.nodes.at[1];
        bool of_node = check_infos[id].subject == SUBJECT_NODE;
        for (size_t i = 0; i < node->gpus.count; i++)
            node->gpus.at[i].checks[id].outcome = OUTCOME_PASSED;
        node->settings.wanted[id] = true;
        (of_node ? node->checks : gpu->checks)[id].outcome = OUTCOME_NONE;
        assert_verdict(VERDICT_INCOMPLETE, 8 - !of_node, 0, !of_node);
    }
}
END_TEST

START_TEST(a_failure_that_no_rule_knows_still_fails)
{
    for (int id = 0; id < CHECK_COUNT; id++) {
        struct gpu *gpu = healthy_gpu();
        struct result *results =
            check_infos[id].subject == SUBJECT_NODE ? record.nodes.at[1].checks : gpu->checks;
        results[id].outcome = OUTCOME_FAILED;
        verdict = diagnose(&record);
        /* Failing on device buffers only warns: MPI's host traffic is sound. */
        ck_assert_msg(verdict->kind == VERDICT_FAIL ||
                          (id == CHECK_MPI_GPU && verdict->kind == VERDICT_WARN),
                      "%s", check_name(id));
        verdict_destroy(verdict);
        schema_release(&record_schema, &record);
    }
}
END_TEST

START_TEST(a_missing_library_is_a_gap_only_if_its_check_was_named)
{
    healthy_gpu()->checks[CHECK_GEMM].outcome = OUTCOME_UNAVAILABLE;
    assert_verdict(VERDICT_PASS, 8, 0, 0);
    healthy_gpu()->checks[CHECK_GEMM].outcome = OUTCOME_UNAVAILABLE;
    record.nodes.at[1].settings.named[CHECK_GEMM] = true;
    assert_verdict(VERDICT_INCOMPLETE, 7, 0, 1);
}
END_TEST

START_TEST(a_gpu_with_an_untested_sm_has_not_passed)
{
    healthy_gpu()->coverage.sms_tested.value--;
    assert_verdict(VERDICT_INCOMPLETE, 7, 0, 1);
}
END_TEST

START_TEST(a_slow_figure_counts_against_its_check_and_its_gpu)
{
    synthetic_scale(healthy_gpu(), CHECK_MEMORY_BANDWIDTH, 0.8);
    synthetic_scale(record.nodes.at[0].gpus.at, CHECK_GEMM, 0.85);
    verdict = diagnose(&record);
    ck_assert_int_eq(verdict->checks[CHECK_MEMORY_BANDWIDTH].failed, 1);
    ck_assert_int_eq(verdict->checks[CHECK_GEMM].warned, 1);
    ck_assert_int_eq(verdict->gpus.warned, 1);
    verdict_destroy(verdict);
    assert_verdict(VERDICT_FAIL, 7, 1, 0);
}
END_TEST

START_TEST(silence_is_not_put_down_to_an_option)
{
    *LIST_ADD(record.nodes) = (struct node){.host = xstrdup("n1"), .silent = true};
    ck_assert_contains(judged_evidence(&record), "no node reported");
    assert_verdict(VERDICT_FAIL, 0, 0, 0);
}
END_TEST

START_TEST(an_empty_record_is_no_pass)
{
    assert_verdict(VERDICT_INCOMPLETE, 0, 0, 0);
}
END_TEST

UNIT_SUITE(coverage, a_healthy_record_passes, no_wanted_check_can_be_missing_from_a_pass,
           a_failure_that_no_rule_knows_still_fails,
           a_missing_library_is_a_gap_only_if_its_check_was_named,
           a_gpu_with_an_untested_sm_has_not_passed,
           a_slow_figure_counts_against_its_check_and_its_gpu, silence_is_not_put_down_to_an_option,
           an_empty_record_is_no_pass)
