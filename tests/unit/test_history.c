/* What clears a fault, and what does not. */
#include <signal.h>
#include <stdlib.h>

#include "analysis/engine/status.h"
#include "base/text.h"
#include "saved_runs.h"
#include "unit.h"

static const struct synthetic ALONE = {.nodes = 1};

START_TEST(wrong_data_stands_until_a_repair_and_then_a_rerun)
{
    corrupt(gpu_of(add_standard_run(), 1, 2), CHECK_MEMORY_SWEEP);
    add_standard_run();
    ck_assert_str_eq(merge(), "fail; fail memory-corrupt n00001.2");
    ck_assert_contains(judged_evidence(&merged), "The memory-sweep check failed 1 of 2 runs");
    add_repair(1, 1);
    add_standard_run();
    add_repair(1, 2);
    ck_assert_str_eq(merge(), "fail; fail memory-corrupt n00001.2");
    gpu_of(add_standard_run(), 1, 2)->coverage.swept_bytes.value *= 0.92;
    ck_assert_str_eq(merge(), "fail; fail memory-corrupt n00001.2");
    add_standard_run();
    ck_assert_str_eq(merge(), "pass");
    ck_assert_contains(judged_evidence(&merged), "It was memory-corrupt on 2027-01-15 08:00 UTC");
    corrupt(gpu_of(add_standard_run(), 1, 2), CHECK_MEMORY_SWEEP);
    add_standard_run();
    ck_assert_str_eq(merge(), "fail; fail memory-corrupt n00001.2");
}
END_TEST

START_TEST(four_lasting_faults_stand_over_the_passes_between_them)
{
    for (int i = 0; i < 8; i++) {
        struct gpu *gpu = gpu_of(add_run(ALONE), 1, 1);
        if (i == 0 || i == 6)
            state_add_xid(&gpu->state, i ? 48 : 79, false);
        if (i == 2)
            corrupt(gpu, CHECK_GEMM);
        if (i == 4)
            gpu->state.grown[COUNTER_ECC_UNCORRECTED] = fact_of(1);
    }
    ck_assert_str_eq(merge(), "fail; fail gpu-lost n00001.1; fail wrong-result n00001.1");
    ck_assert_contains(judged_evidence(&merged), "1 uncorrected ECC error");
    ck_assert_contains(judged_evidence(&merged), "Xid 48");
    add_repair(1, -1);
    add_run(ALONE);
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(a_hardware_failure_that_comes_back_lasts)
{
    for (int i = 0; i < 2; i++)
        hang(gpu_of(add_run(ALONE), 1, 0), CHECK_SM);
    add_run(ALONE);
    ck_assert_str_eq(merge(), "pass");
    ck_assert_contains(judged_evidence(&merged), "Passes now, but sm failed 2 of 3 runs");
    hang(gpu_of(add_run(ALONE), 1, 0), CHECK_SM);
    add_run(ALONE);
    ck_assert_str_eq(merge(), "fail; fail gpu-hang n00001.0");
    ck_assert_contains(judged_evidence(&merged), "came back");

    /* After a repair it starts afresh. */
    add_repair(1, 0);
    hang(gpu_of(add_run(ALONE), 1, 0), CHECK_SM);
    add_run(ALONE);
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(a_killed_worker_never_lasts)
{
    for (int i = 0; i < 2; i++) {
        result_fail(&gpu_of(add_run(ALONE), 1, 0)->checks[CHECK_SM],
                    (struct failure){FAILURE_CRASH, .name = xstrdup("Killed"), .code = SIGKILL});
        ck_assert_str_eq(merge(), "fail; fail gpu-crash n00001.0");
        add_run(ALONE);
        ck_assert_str_eq(merge(), "pass");
    }
}
END_TEST

START_TEST(a_failed_burn_stands_until_one_as_long_runs_to_its_end)
{
    struct gpu *gpu = gpu_of(add_run((struct synthetic){.burn_s = 3600}), 2, 0);
    hang(gpu, CHECK_BURN);
    gpu->checks[CHECK_BURN].seconds = 1;
    add_standard_run();
    add_run((struct synthetic){.burn_s = 2});
    ck_assert_contains(merge(), "fail; fail ");
    ck_assert_contains(judged_evidence(&merged), "The burn check failed 1 of 2 runs");
    struct record *stopped = add_run((struct synthetic){.burn_s = 3600});
    LIST_EACH(struct node, node, stopped->nodes) {
        node->finished = false;
        node->seconds = 20;
    }
    ck_assert_str_eq(merge(), "fail; fail gpu-hang n00002.0");
    add_run((struct synthetic){.burn_s = 3600});
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

static void fail_remap(struct gpu *gpu)
{
    gpu->state.remap_failed = fact_of(1);
}

START_TEST(a_short_run_that_goes_badly_is_not_hidden_by_a_long_good_one)
{
    add_run((struct synthetic){.deep = true, .burn_s = 3600});
    struct record *later = add_run((struct synthetic){.burn_s = 10});
    synthetic_scale(gpu_of(later, 1, 0), CHECK_GEMM, 0.5);
    fail_remap(gpu_of(later, 2, 0));
    ck_assert_str_eq(merge(), "fail; fail row-remap n00002.0; fail compute-slow n00001.0");
    add_run((struct synthetic){.burn_s = 10});
    ck_assert_str_eq(merge(), "pass");
    ck_assert_double_eq(gpu_of(&merged, 1, 0)->checks[CHECK_BURN].seconds, 3600);
}
END_TEST

START_TEST(state_findings_stand_until_a_watch_as_long)
{
    fail_remap(gpu_of(add_run((struct synthetic){.deep = true}), 1, 1));
    add_standard_run();
    ck_assert_str_eq(merge(), "fail; fail row-remap n00001.1");
    add_run((struct synthetic){.deep = true})->nodes.at[0].seconds = 50;
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(a_slow_precision_needs_a_deep_rerun)
{
    struct gpu *gpu = gpu_of(add_run((struct synthetic){.deep = true}), 1, 1);
    gpu->metrics[METRIC_GEMM_FP64].value /= 2;
    synthetic_scale(gpu, CHECK_MEMORY_BANDWIDTH, 0.8);
    add_standard_run();
    ck_assert_str_eq(merge(), "fail; fail compute-slow n00001.1");
}
END_TEST

START_TEST(a_report_keeps_each_of_two_faults_of_one_check)
{
    synthetic_scale(gpu_of(add_run((struct synthetic){.burn_s = 3600}), 1, 0), CHECK_BURN, 0.5);
    hang(gpu_of(add_run((struct synthetic){.burn_s = 10}), 1, 0), CHECK_BURN);
    keep_only_the_report();
    add_run((struct synthetic){.burn_s = 5});
    keep_only_the_report();
    add_run((struct synthetic){.burn_s = 10});
    ck_assert_str_eq(merge(), "fail; fail compute-slow n00001.0");
    ck_assert_contains(judged_evidence(&merged), "failed 1 of 4 runs");
    keep_only_the_report();
    add_run((struct synthetic){.burn_s = 3600});
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(a_figure_that_was_not_judged_clears_nothing)
{
    synthetic_scale(gpu_of(add_run(ALONE), 1, 0), CHECK_MEMORY_BANDWIDTH, 0.7);
    struct node *under_mps = add_run(ALONE)->nodes.at;
    LIST_EACH(struct gpu, gpu, under_mps->gpus)
        gpu->inventory.mps_client = true;
    ck_assert_str_eq(merge(), "fail; fail memory-slow n00001.0");
    add_run(ALONE);
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(uptime_orders_the_runs_of_a_boot)
{
    add_run(ALONE)->nodes.at->started += 1.5 * DAY;
    hang(gpu_of(add_run(ALONE), 1, 0), CHECK_SM);
    ck_assert_str_eq(merge(), "fail; fail gpu-hang n00001.0");
    add_run(ALONE)->nodes.at->started -= 5 * DAY;
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(a_pass_of_an_earlier_boot_clears_nothing_whatever_its_date)
{
    struct node *pass = add_run(ALONE)->nodes.at;
    pass->started += DAY + 300;
    struct record *failure = add_run(ALONE);
    text_set(&failure->nodes.at->system.boot_id, "after a reboot");
    failure->nodes.at->uptime_s = 100;
    hang(gpu_of(failure, 1, 0), CHECK_SM);
    ck_assert_str_eq(merge(), "fail; fail gpu-hang n00001.0");
}
END_TEST

START_TEST(a_pass_dated_in_the_future_clears_nothing)
{
    hang(gpu_of(add_run(ALONE), 1, 0), CHECK_SM);
    struct node *pass = add_run(ALONE)->nodes.at;
    pass->uptime_s = 0;
    pass->started += DAY + 3600;
    ck_assert_str_eq(merge(), "fail; fail gpu-hang n00001.0");
}
END_TEST

START_TEST(a_repair_covers_the_runs_that_were_there_whatever_the_clocks_say)
{
    corrupt(gpu_of(add_run(ALONE), 1, 0), CHECK_SM);
    add_run(ALONE);
    add_repair(1, 0);
    files[2].repairs.at->date -= 9 * DAY;
    ck_assert_str_eq(merge(), "fail; fail wrong-result n00001.0");
    files[2].repairs.at->date += 90 * DAY;
    add_run(ALONE);
    ck_assert_str_eq(merge(), "fail; fail wrong-result n00001.0");
    add_repair(1, 0);
    add_run(ALONE);
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(a_rerun_without_the_reading_clears_nothing)
{
    const struct fact unsupported = {.kind = FACT_UNSUPPORTED};
    struct record *failed = add_run(ALONE);
    state_add_xid(&gpu_of(failed, 1, 0)->state, 48, false);
    fail_remap(gpu_of(failed, 1, 1));
    gpu_of(failed, 1, 2)->state.grown[COUNTER_ECC_UNCORRECTED] = fact_of(1);
    add_repair(1, -1);
    struct record *blind = add_run(ALONE);
    gpu_of(blind, 1, 0)->state.xids_watched = false;
    gpu_of(blind, 1, 1)->state.remap_failed = unsupported;
    gpu_of(blind, 1, 1)->state.remap_pending = unsupported;
    gpu_of(blind, 1, 2)->state.counters[COUNTER_ECC_UNCORRECTED] = unsupported;
    keep_only_the_report();
    ck_assert_contains(merge(), "fail xid n00001.0");
    ck_assert_contains(merge(), "fail row-remap n00001.1");
    ck_assert_contains(merge(), "fail ecc-errors n00001.2");
    add_run(ALONE);
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(an_uncorrected_ecc_error_lasts_whichever_call_returns_it)
{
    static const char *const calls[] = {"cuInit", "cuDevicePrimaryCtxRetain", "cuMemcpyDtoH"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        struct gpu *gpu = gpu_of(add_run(ALONE), 1, 0);
        gpu->inventory.mps_client = true;
        if (i == 2)
            hang(gpu, CHECK_CONTEXT);
        result_fail(&gpu->checks[i == 2 ? CHECK_SM : CHECK_CONTEXT],
                    (struct failure){FAILURE_ERROR, xstrdup(calls[i]), .code = 214});
        add_run(ALONE);
        ck_assert_contains(merge(), "fail; fail ");
        add_repair(1, 0);
        add_run(ALONE);
        ck_assert_str_eq(merge(), "pass");
        remove_files();
    }
}
END_TEST

START_TEST(a_fault_leaves_with_its_gpu_and_follows_it)
{
    struct gpu *bad = gpu_of(add_run((struct synthetic){.burn_s = 600}), 1, 3);
    char *uuid = xstrdup(bad->uuid);
    corrupt(bad, CHECK_BURN);
    for (int round = 0; round < 2; round++) {
        rename_gpu(add_run((struct synthetic){.burn_s = 60})->nodes.at, 3, "GPU-new");
        keep_only_the_report();
        ck_assert_str_eq(merge(), "pass");
        ck_assert_contains(judged_evidence(&merged), "gpu-replaced: In an earlier run");
        ck_assert_contains(judged_evidence(&merged), "That GPU has left the node");
    }
    for (int round = 0; round < 2; round++) {
        struct record *moved = add_run((struct synthetic){.burn_s = 600});
        rename_gpu(&moved->nodes.at[0], 3, "GPU-new");
        rename_gpu(&moved->nodes.at[1], 1, uuid);
        keep_only_the_report();
        ck_assert_str_eq(merge(), round ? "pass" : "fail; fail wrong-result n00002.1");
        add_repair(2, 1);
    }
    ck_assert_contains(judged_evidence(&merged), "burn failed 1 of 3 runs");
    free(uuid);
}
END_TEST

static struct gpu *add_sliced_run(void)
{
    struct node *node = add_run((struct synthetic){.nodes = 1})->nodes.at;
    node->gpus.at[0].parent_uuid = xstrdup(node->gpus.at[0].uuid);
    rename_gpu(node, 0, "MIG-1");
    return node->gpus.at;
}

START_TEST(cutting_a_card_into_slices_clears_nothing)
{
    hang(gpu_of(add_run(ALONE), 1, 0), CHECK_SM);
    add_sliced_run();
    ck_assert_contains(merge(), "fail; fail gpu-hang n00001");
    hang(add_sliced_run(), CHECK_SM);
    keep_only_the_report();
    add_run(ALONE);
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

static enum verdict_kind status_of(int node)
{
    struct verdict *verdict = diagnose(&merged);
    enum verdict_kind status = verdict_status(verdict, &merged.nodes.at[node - 1], NULL);
    verdict_destroy(verdict);
    return status;
}

/* A job of four nodes, in which n00005 takes the place of that one. */
static struct record *add_run_without(int absent)
{
    struct record *job = add_run((struct synthetic){.nodes = 5});
    struct record four = synthetic_record((struct synthetic){.nodes = 4, .gpus = 4});
    char *name = xstrdup(job->nodes.at[absent - 1].host);
    struct node spare = job->nodes.at[4];
    job->nodes.at[4] = job->nodes.at[absent - 1];
    job->nodes.at[absent - 1] = spare;
    drop_node(job, 5);
    for (size_t i = 0; i < 4; i++) {
        struct node *node = &job->nodes.at[i];
        node_path_list paths = node->links.paths;
        node->links.paths = four.nodes.at[i].links.paths;
        four.nodes.at[i].links.paths = paths;
        node->launch.joined.nodes = 4;
        LIST_EACH(struct node_path, path, node->links.paths)
            if (text_equal(path->peer, name))
                text_set(&path->peer, "n00005");
    }
    free(name);
    schema_release(&record_schema, &four);
    return job;
}

static void add_bad_pair(bool wrong_data)
{
    struct record *pair = add_standard_run();
    if (wrong_data)
        corrupt_paths(pair, "n00002");
    for (int i = 0; i < 2 && !wrong_data; i++)
        slow_paths(pair, "n00002", NULL);
    add_run(ALONE);
    keep_only_the_report();
    ck_assert_contains(merge(), "fail; fail network-");
    ck_assert(status_of(1) == VERDICT_FAIL && status_of(2) == VERDICT_FAIL);
}

START_TEST(both_ends_of_a_slow_path_are_suspects_until_each_does_well)
{
    add_bad_pair(false);
    add_run_without(2);
    merge();
    ck_assert(status_of(1) == VERDICT_PASS && status_of(2) == VERDICT_FAIL);
    add_run_without(1);
    ck_assert_str_eq(merge(), "pass");
    remove_files();

    add_bad_pair(false);
    add_standard_run();
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(wrong_data_on_a_path_stays_on_both_ends_until_one_is_found_out)
{
    add_bad_pair(true);
    add_run_without(2);
    ck_assert_str_eq(merge(), "fail; fail network-corrupt n00001");
    ck_assert(status_of(2) == VERDICT_FAIL);
    corrupt_paths(add_run_without(1), "n00002");
    merge();
    ck_assert(status_of(1) == VERDICT_PASS && status_of(2) == VERDICT_FAIL);
    add_repair(2, -1);
    add_run_without(1);
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(a_failure_of_mpi_takes_a_job_of_several_nodes_to_clear)
{
    for (int round = 0; round < 2; round++) {
        add_standard_run()->nodes.at->launch.mpi_failure = failure_of_hang("MPI_Send", 30);
        add_run(ALONE);
        ck_assert_str_eq(merge(), "fail; fail mpi-failed n00001");
        add_standard_run();
        ck_assert_str_eq(merge(), "pass");
    }
}
END_TEST

UNIT_SUITE(history, wrong_data_stands_until_a_repair_and_then_a_rerun,
           four_lasting_faults_stand_over_the_passes_between_them,
           a_hardware_failure_that_comes_back_lasts, a_killed_worker_never_lasts,
           a_failed_burn_stands_until_one_as_long_runs_to_its_end,
           a_short_run_that_goes_badly_is_not_hidden_by_a_long_good_one,
           state_findings_stand_until_a_watch_as_long, a_slow_precision_needs_a_deep_rerun,
           a_report_keeps_each_of_two_faults_of_one_check,
           a_figure_that_was_not_judged_clears_nothing, uptime_orders_the_runs_of_a_boot,
           a_pass_of_an_earlier_boot_clears_nothing_whatever_its_date,
           a_pass_dated_in_the_future_clears_nothing,
           a_repair_covers_the_runs_that_were_there_whatever_the_clocks_say,
           a_rerun_without_the_reading_clears_nothing,
           an_uncorrected_ecc_error_lasts_whichever_call_returns_it,
           a_fault_leaves_with_its_gpu_and_follows_it, cutting_a_card_into_slices_clears_nothing,
           both_ends_of_a_slow_path_are_suspects_until_each_does_well,
           wrong_data_on_a_path_stays_on_both_ends_until_one_is_found_out,
           a_failure_of_mpi_takes_a_job_of_several_nodes_to_clear)
