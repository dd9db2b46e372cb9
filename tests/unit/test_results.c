#include <signal.h>

#include "analysis/engine/verdict.h"
#include "model/terms.h"
#include "support/synthetic.h"
#include "unit.h"

static struct record record;
static struct verdict *verdict;

static struct gpu *healthy_gpus(int count)
{
    record = synthetic_record((struct synthetic){.gpus = count});
    return record.nodes.at[0].gpus.at;
}

static void fail_call(struct gpu *gpu, enum check_id check, enum failure_kind kind,
                      const char *name, int code)
{
    result_fail(&gpu->checks[check],
                (struct failure){kind, xstrdup("cuStreamSynchronize"), xstrdup(name), code, NULL});
}

static const struct finding *only_failure(enum cause_id cause)
{
    verdict = diagnose(&record);
    ck_assert_int_eq(verdict->kind, VERDICT_FAIL);
    ck_assert_str_eq(cause_name(verdict->findings.at[0]->cause), cause_name(cause));
    ck_assert(verdict->findings.count == 1 || verdict->findings.at[1]->severity == SEVERITY_NOTE);
    return verdict->findings.at[0];
}

START_TEST(a_stall_of_all_workers_is_the_nodes)
{
    struct gpu *gpus = healthy_gpus(4);
    for (int i = 0; i < 4; i++)
        fail_call(&gpus[i], CHECK_SM + i % 2, FAILURE_HANG, NULL, 0);
    ck_assert_ptr_null(only_failure(CAUSE_GPU_HANG)->on.gpu);
}
END_TEST

START_TEST(a_lost_worker_of_several_gpus_blames_none_of_them)
{
    struct gpu *gpus = healthy_gpus(4);
    gpus[1].local_rank = gpus[0].local_rank;
    for (int i = 0; i < 2; i++)
        fail_call(&gpus[i], CHECK_THREADS, FAILURE_CRASH, "Segmentation fault", SIGSEGV);
    ck_assert_ptr_null(only_failure(CAUSE_GPU_CRASH)->on.gpu);
}
END_TEST

START_TEST(lost_workers_of_one_gpu_each_blame_their_own)
{
    struct gpu *gpus = healthy_gpus(4);
    for (int i = 0; i < 2; i++)
        fail_call(&gpus[i], CHECK_THREADS, FAILURE_CRASH, "Segmentation fault", SIGSEGV);
    verdict = diagnose(&record);
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(verdict_find(verdict, CAUSE_GPU_CRASH, record.nodes.at, &gpus[i]) != NULL,
                         i < 2);
}
END_TEST

START_TEST(lost_enumerators_give_one_finding_and_yield_to_a_gpus_own)
{
    struct gpu *gpus = healthy_gpus(4);
    LIST_EACH(struct rank, rank, record.nodes.at[0].ranks)
        rank->view.failure = (struct failure){.kind = FAILURE_HANG, .call = xstrdup("cuInit")};
    ck_assert_contains(only_failure(CAUSE_GPU_HANG)->evidence, "cuInit did not return");
    verdict_destroy(verdict);
    fail_call(&gpus[2], CHECK_CONTEXT, FAILURE_HANG, NULL, 0);
    ck_assert_ptr_eq(only_failure(CAUSE_GPU_HANG)->on.gpu, &gpus[2]);
}
END_TEST

START_TEST(a_killed_worker_drains_no_node)
{
    fail_call(healthy_gpus(1), CHECK_GEMM, FAILURE_CRASH, "Killed", SIGKILL);
    ck_assert(!only_failure(CAUSE_GPU_CRASH)->drains);
}
END_TEST

START_TEST(a_hang_in_a_peer_copy_is_the_gpus)
{
    struct gpu *gpus = healthy_gpus(4);
    fail_call(&gpus[1], CHECK_PEER, FAILURE_HANG, NULL, 0);
    ck_assert_ptr_eq(only_failure(CAUSE_GPU_HANG)->on.gpu, &gpus[1]);
}
END_TEST

START_TEST(an_error_of_no_known_kind_still_fails)
{
    fail_call(healthy_gpus(1), CHECK_SM, FAILURE_ERROR, "CUDA_ERROR_INVALID_VALUE", 1);
    ck_assert(!only_failure(CAUSE_CHECK_FAILED)->drains);
}
END_TEST

START_TEST(a_worker_seen_on_another_gpu_is_the_wrong_device)
{
    healthy_gpus(2)->state.occupancy.worker_seen_on = xstrdup("GPU-other");
    ck_assert_contains(only_failure(CAUSE_WRONG_DEVICE)->evidence, "GPU-other");
}
END_TEST

/* As a file can have them. */
START_TEST(bare_mismatches_are_named)
{
    static const struct {
        enum check_id check;
        const char *what;
        enum cause_id cause;
    } cases[] = {
        {CHECK_SM, NULL, CAUSE_WRONG_RESULT},
        {CHECK_MEMORY_SWEEP, NULL, CAUSE_MEMORY_CORRUPT},
        {CHECK_BURN, MISMATCH_MEMORY, CAUSE_MEMORY_CORRUPT},
        {CHECK_THREADS, MISMATCH_DEVICE, CAUSE_WRONG_DEVICE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        result_add_mismatch(&healthy_gpus(1)->checks[cases[i].check], cases[i].what);
        only_failure(cases[i].cause);
        verdict_destroy(verdict);
        schema_release(&record_schema, &record);
    }
}
END_TEST

static enum verdict_kind judge_sweep(double free_share, double swept_share, const char *reason)
{
    struct gpu *gpu = healthy_gpus(1);
    gpu->coverage.free_bytes = fact_of(free_share * gpu->inventory.memory_bytes.value);
    gpu->coverage.swept_bytes = fact_of(swept_share * gpu->inventory.memory_bytes.value);
    gpu->coverage.headroom_reason = xstrdup(reason);
    verdict = diagnose(&record);
    enum verdict_kind kind = verdict->kind;
    verdict_destroy(verdict);
    schema_release(&record_schema, &record);
    return kind;
}

START_TEST(a_short_sweep_needs_a_reason)
{
    ck_assert_int_eq(judge_sweep(0.95, 0.945, NULL), VERDICT_PASS);
    ck_assert_int_eq(judge_sweep(0.99, 0.97, NULL), VERDICT_INCOMPLETE);
    ck_assert_int_eq(judge_sweep(0.85, 0.85, NULL), VERDICT_INCOMPLETE);
    ck_assert_int_eq(judge_sweep(0.85, 0.6, "the GPU drives a display"), VERDICT_PASS);
}
END_TEST

UNIT_SUITE(results, a_stall_of_all_workers_is_the_nodes,
           a_lost_worker_of_several_gpus_blames_none_of_them,
           lost_workers_of_one_gpu_each_blame_their_own,
           lost_enumerators_give_one_finding_and_yield_to_a_gpus_own,
           a_killed_worker_drains_no_node, a_hang_in_a_peer_copy_is_the_gpus,
           an_error_of_no_known_kind_still_fails, a_worker_seen_on_another_gpu_is_the_wrong_device,
           bare_mismatches_are_named, a_short_sweep_needs_a_reason)
