#include <stdlib.h>

#include "analysis/saved/merge.h"
#include "base/text.h"
#include "support/judged.h"
#include "support/synthetic.h"
#include "unit.h"

enum {
    DAY = 86400,
    FILE_LIMIT = 16
};

static struct record files[FILE_LIMIT], merged;
static size_t file_count;

/* A new file, a day after the last. */
static struct record *add_run(struct synthetic plan)
{
    plan.nodes = plan.nodes ? plan.nodes : 2;
    plan.gpus = plan.gpus ? plan.gpus : 4;
    plan.started = 1800000000.0 + DAY * (double)file_count;
    files[file_count] = synthetic_record(plan);
    return &files[file_count++];
}

static struct record *add_standard_run(void)
{
    return add_run((struct synthetic){0});
}

static struct record *add_copy(const struct record *record)
{
    schema_copy(&record_schema, record, &files[file_count]);
    return &files[file_count++];
}

static struct gpu *gpu_of(const struct record *record, int node, int gpu)
{
    ck_assert_ptr_nonnull(record->nodes.at);
    return &record->nodes.at[node - 1].gpus.at[gpu];
}

/* By way of JSON, as from a file. */
static struct record merge_some(struct record *const *records, size_t count)
{
    struct archive archive = {0};
    for (size_t i = 0; i < count; i++) {
        json_t *json = schema_encode(&record_schema, records[i]);
        struct saved_file *file = LIST_ADD(archive.files);
        ck_assert_int_eq(schema_decode(&record_schema, json, &file->record, &(struct error){0}), 0);
        json_decref(json);
    }
    struct record record = merge_archive(&archive, &(struct expectations){0});
    archive_release(&archive);
    return record;
}

/* Merges every file, the newest first: the order of files must not matter. */
static const char *merge(void)
{
    struct record *records[FILE_LIMIT];
    for (size_t i = 0; i < file_count; i++)
        records[i] = &files[file_count - 1 - i];
    schema_release(&record_schema, &merged);
    merged = merge_some(records, file_count);
    return judged(&merged);
}

static void corrupt(struct gpu *gpu, enum check_id check)
{
    result_add_mismatch(&gpu->checks[check], "pattern 1")->count = 1;
}

static void drop_last_gpu(struct node *node)
{
    const char *uuid = node->gpus.at[node->gpus.count - 1].uuid;
    size_t kept = 0;
    LIST_EACH(struct peer_path, path, node->links.peers) {
        if (text_equal(path->from, uuid) || text_equal(path->to, uuid))
            schema_release(&peer_path_schema, path);
        else
            node->links.peers.at[kept++] = *path;
    }
    node->links.peers.count = kept;
    schema_release(&gpu_schema, &node->gpus.at[--node->gpus.count]);
    schema_release(&bus_gpu_schema, &node->system.bus_gpus.at[--node->system.bus_gpus.count]);
    schema_release(&rank_schema, &node->ranks.at[--node->ranks.count]);
    LIST_EACH(struct rank, rank, node->ranks)
        schema_release(&cuda_device_schema, &rank->view.devices.at[--rank->view.devices.count]);
}

static void rename_gpu(struct node *node, int place, const char *uuid)
{
    char **old = &node->gpus.at[place].uuid;
    LIST_EACH(struct peer_path, path, node->links.peers) {
        if (text_equal(path->from, *old))
            text_set(&path->from, "%s", uuid);
        if (text_equal(path->to, *old))
            text_set(&path->to, "%s", uuid);
    }
    LIST_EACH(struct rank, rank, node->ranks)
        text_set(&rank->view.devices.at[place].uuid, "%s", uuid);
    text_set(old, "%s", uuid);
}

START_TEST(a_rerun_clears_a_failure_and_the_report_counts_it)
{
    corrupt(gpu_of(add_standard_run(), 1, 2), CHECK_MEMORY_SWEEP);
    add_standard_run();
    corrupt(gpu_of(add_standard_run(), 1, 2), CHECK_MEMORY_SWEEP);
    ck_assert_str_eq(merge(), "fail; fail memory-corrupt n00001.2");
    ck_assert_contains(judged_evidence(&merged), "failed 2 of 3 runs");
    gpu_of(add_standard_run(), 1, 2)->checks[CHECK_MEMORY_SWEEP].seconds = 0.01;
    ck_assert_str_eq(merge(), "pass");
    ck_assert_contains(judged_evidence(&merged), "memory-sweep failed 2 of 4 runs");
}
END_TEST

START_TEST(a_sweep_of_less_memory_clears_nothing)
{
    corrupt(gpu_of(add_standard_run(), 1, 2), CHECK_MEMORY_SWEEP);
    gpu_of(add_standard_run(), 1, 2)->coverage.swept_bytes.value /= 2;
    ck_assert_str_eq(merge(), "fail; fail memory-corrupt n00001.2");
}
END_TEST

START_TEST(a_failed_burn_stands_until_one_as_long_passes)
{
    struct gpu *gpu = gpu_of(add_run((struct synthetic){.burn_s = 3600}), 2, 0);
    corrupt(gpu, CHECK_BURN);
    gpu->checks[CHECK_BURN].seconds = 1;
    add_standard_run();
    add_run((struct synthetic){.burn_s = 2});
    ck_assert_contains(merge(), "fail; fail ");
    ck_assert_contains(judged_evidence(&merged), "The burn check failed 1 of 2 runs");
    add_run((struct synthetic){.burn_s = 3600});
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(a_short_run_that_goes_badly_is_not_hidden_by_a_long_good_one)
{
    add_run((struct synthetic){.deep = true, .burn_s = 3600});
    struct record *later = add_run((struct synthetic){.burn_s = 10});
    synthetic_scale(gpu_of(later, 1, 0), CHECK_GEMM, 0.5);
    state_add_xid(&gpu_of(later, 2, 0)->state, 48, false);
    ck_assert_str_eq(merge(), "fail; fail xid n00002.0; fail compute-slow n00001.0");
    add_run((struct synthetic){.burn_s = 10});
    ck_assert_str_eq(merge(), "pass");
    ck_assert_double_eq(gpu_of(&merged, 1, 0)->checks[CHECK_BURN].seconds, 3600);
}
END_TEST

START_TEST(state_findings_stand_until_a_watch_as_long)
{
    state_add_xid(&gpu_of(add_run((struct synthetic){.deep = true}), 1, 1)->state, 48, false);
    add_standard_run();
    ck_assert_str_eq(merge(), "fail; fail xid n00001.1");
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

START_TEST(copies_of_one_run_count_once)
{
    struct record *whole = add_standard_run();
    corrupt(gpu_of(whole, 1, 2), CHECK_MEMORY_SWEEP);
    add_copy(whole);
    struct record *early = add_copy(whole);
    LIST_EACH(struct node, node, early->nodes) {
        node->finished = false;
        node->seconds = 1;
    }
    ck_assert_str_eq(merge(), "fail; fail memory-corrupt n00001.2");
    add_standard_run();
    ck_assert_str_eq(merge(), "pass");
    add_copy(&merged);
    ck_assert_str_eq(merge(), "pass");
    ck_assert_uint_eq(merged.nodes.count, 2);
    ck_assert_int_eq(gpu_of(&merged, 1, 2)->checks[CHECK_MEMORY_SWEEP].runs, 2);
}
END_TEST

START_TEST(a_node_that_died_in_a_burn_needs_a_burn)
{
    struct node *node = &add_run((struct synthetic){.burn_s = 3600})->nodes.at[1];
    node->finished = false;
    node->silent = true;
    add_standard_run();
    ck_assert_str_eq(merge(), "fail; fail node-silent n00002");
    add_run((struct synthetic){.burn_s = 3600});
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(running_alone_does_not_excuse_a_network_check_that_never_ran)
{
    add_standard_run()->nodes.at[0].checks[CHECK_NETWORK].outcome = OUTCOME_NOT_RUN;
    struct node *alone = add_run((struct synthetic){.nodes = 1})->nodes.at;
    alone->checks[CHECK_NETWORK].outcome = OUTCOME_NOT_APPLICABLE;
    ck_assert_str_eq(merge(), "incomplete");
    add_standard_run();
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(two_machines_of_one_name_stay_apart)
{
    corrupt(gpu_of(add_run((struct synthetic){.nodes = 1}), 1, 0), CHECK_MEMORY_SWEEP);
    struct record *other = add_standard_run();
    schema_release(&node_schema, other->nodes.at);
    other->nodes.at[0] = other->nodes.at[--other->nodes.count];
    text_set(&other->nodes.at[0].host, "n00001");
    ck_assert_contains(merge(), "fail memory-corrupt n00001.0; warn host-name-clash");
    ck_assert_uint_eq(merged.nodes.count, 2);
}
END_TEST

START_TEST(a_failure_leaves_with_its_gpu_and_follows_it)
{
    struct gpu *bad = gpu_of(add_run((struct synthetic){.burn_s = 600}), 1, 3);
    corrupt(bad, CHECK_BURN);
    struct record *repaired = add_run((struct synthetic){.nodes = 1, .burn_s = 60});
    text_set(&repaired->nodes.at[0].system.boot_id, "after a reboot");
    rename_gpu(repaired->nodes.at, 3, "GPU-new");
    ck_assert_str_eq(merge(), "pass");
    ck_assert_uint_eq(merged.nodes.at[0].gpus.count, 4);
    ck_assert_contains(judged_evidence(&merged), "gpu-replaced: In an earlier run");

    struct record *moved = add_standard_run();
    rename_gpu(&moved->nodes.at[0], 3, "GPU-new");
    rename_gpu(&moved->nodes.at[1], 1, bad->uuid);
    ck_assert_contains(merge(), " n00002.1");
}
END_TEST

START_TEST(a_gpu_that_is_gone_is_missing)
{
    add_run((struct synthetic){.nodes = 1});
    drop_last_gpu(add_run((struct synthetic){.nodes = 1})->nodes.at);
    ck_assert_str_eq(merge(), "fail; fail gpu-missing n00001");
    add_run((struct synthetic){.nodes = 1});
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

static void slow_paths(struct record *record, const char *host, const char *only_with)
{
    LIST_EACH(struct node, node, record->nodes)
        LIST_EACH(struct node_path, path, node->links.paths) {
            bool from = text_equal(node->host, host), to = text_equal(path->peer, host);
            if ((from || to) &&
                (!only_with || text_equal(from ? path->peer : node->host, only_with)))
                path->gb_s.value /= 2;
        }
}

START_TEST(a_repaired_node_takes_its_partners_slow_paths_with_it)
{
    slow_paths(add_run((struct synthetic){.nodes = 8}), "n00001", NULL);
    ck_assert_str_eq(merge(), "fail; fail network-slow n00001");
    /* n00008, its partner before, is not among these. */
    add_run((struct synthetic){.nodes = 4});
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

START_TEST(a_slow_node_is_not_cleared_by_reruns_of_its_partners)
{
    slow_paths(add_run((struct synthetic){.nodes = 8}), "n00005", NULL);
    add_run((struct synthetic){.nodes = 4});
    ck_assert_str_eq(merge(), "fail; fail network-slow n00005");
}
END_TEST

START_TEST(a_slow_link_stands_until_that_link_is_measured_again)
{
    slow_paths(add_run((struct synthetic){.nodes = 4}), "n00001", "n00004");
    add_run((struct synthetic){.nodes = 8});
    ck_assert_contains(merge(), "network-slow n00001");
    add_run((struct synthetic){.nodes = 4});
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

/* Leaves one file: the merged report of all so far. Later runs still come later. */
static void keep_only_the_report(void)
{
    merge();
    for (size_t i = 0; i < file_count; i++)
        schema_release(&record_schema, &files[i]);
    schema_copy(&record_schema, &merged, files);
}

START_TEST(a_report_keeps_the_failure_behind_a_graver_one)
{
    synthetic_scale(gpu_of(add_run((struct synthetic){.burn_s = 3600}), 1, 0), CHECK_BURN, 0.5);
    corrupt(gpu_of(add_run((struct synthetic){.burn_s = 10}), 1, 0), CHECK_BURN);
    keep_only_the_report();
    add_run((struct synthetic){.burn_s = 5});
    keep_only_the_report();
    add_run((struct synthetic){.burn_s = 10});
    ck_assert_str_eq(merge(), "fail; fail compute-slow n00001.0");
    ck_assert_contains(judged_evidence(&merged), "failed 2 of 4 runs");
    keep_only_the_report();
    add_run((struct synthetic){.burn_s = 3600});
    ck_assert_str_eq(merge(), "pass");
    ck_assert_uint_eq(merged.nodes.at[0].history.shelved.count, 0);
}
END_TEST

START_TEST(a_report_keeps_a_gap_behind_a_failure_of_the_node)
{
    add_run((struct synthetic){.deep = true})->nodes.at[0].checks[CHECK_NCCL].outcome =
        OUTCOME_NOT_RUN;
    struct synthetic alone = {.nodes = 1, .deep = true};
    for (int round = 0; round < 2; round++) {
        struct node *node = add_run(alone)->nodes.at;
        node->checks[CHECK_NCCL].outcome = round ? OUTCOME_PASSED : OUTCOME_FAILED;
        keep_only_the_report();
    }
    ck_assert_str_eq(merge(), "incomplete");
    ck_assert_contains(judged_evidence(&merged), "nccl not run");
}
END_TEST

START_TEST(a_report_keeps_the_failure_of_a_gpu_that_left)
{
    struct gpu *bad = gpu_of(add_run((struct synthetic){.burn_s = 600}), 1, 3);
    char *uuid = xstrdup(bad->uuid);
    corrupt(bad, CHECK_BURN);
    for (int round = 0; round < 2; round++) {
        rename_gpu(add_run((struct synthetic){.burn_s = 60})->nodes.at, 3, "GPU-new");
        keep_only_the_report();
        ck_assert_str_eq(merge(), "pass");
    }
    for (int burn_s = 60; burn_s <= 600; burn_s *= 10) {
        struct record *moved = add_run((struct synthetic){.burn_s = burn_s});
        rename_gpu(&moved->nodes.at[0], 3, "GPU-new");
        rename_gpu(&moved->nodes.at[1], 1, uuid);
        keep_only_the_report();
        ck_assert_contains(merge(), burn_s < 600 ? " n00002.1" : "pass");
        ck_assert_uint_eq(merged.nodes.at[0].history.shelved.count, 0);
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
    corrupt(gpu_of(add_run((struct synthetic){.nodes = 1}), 1, 0), CHECK_SM);
    add_sliced_run();
    ck_assert_contains(merge(), "incomplete");
    ck_assert_contains(judged_evidence(&merged), "sm failed under another MIG layout");
    corrupt(add_sliced_run(), CHECK_SM);
    keep_only_the_report();
    add_run((struct synthetic){.nodes = 1});
    ck_assert_str_eq(merge(), "pass");
}
END_TEST

/* Against a model: a burn's failure stands if no later burn at least as long passed. */
START_TEST(random_histories_merge_alike_at_once_and_in_steps)
{
    for (uint64_t seed = 1; seed <= 100; seed++) {
        uint64_t state = seed;
        int owed = 0, failures = 0;
        struct record running = {0};
        while (file_count < 5) {
            int burn_s = 10 * (1 + unit_random_below(&state, 3));
            struct record *run = add_run((struct synthetic){1, 1, .burn_s = burn_s});
            if (unit_random_below(&state, 3) == 0) {
                /* Wrong data is the graver kind. */
                gpu_of(run, 1, 0)->checks[CHECK_BURN].outcome = OUTCOME_FAILED;
                if (unit_random_below(&state, 2))
                    corrupt(gpu_of(run, 1, 0), CHECK_BURN);
                owed = burn_s > owed ? burn_s : owed;
                failures++;
            } else if (burn_s >= owed) {
                owed = 0;
            }
            struct record next = merge_some((struct record *[]){run, &running}, 2);
            schema_release(&record_schema, &running);
            running = next;
        }
        merge();
        const struct record *both[] = {&merged, &running};
        for (size_t i = 0; i < COUNT_OF(both); i++) {
            const struct result *burn = &gpu_of(both[i], 1, 0)->checks[CHECK_BURN];
            ck_assert_int_eq(burn->outcome, owed ? OUTCOME_FAILED : OUTCOME_PASSED);
            ck_assert_int_eq(burn->runs, 5);
            ck_assert_int_eq(burn->failed_runs, failures);
        }
        schema_release(&record_schema, &running);
        while (file_count)
            schema_release(&record_schema, &files[--file_count]);
    }
}
END_TEST

UNIT_SUITE(merge, a_rerun_clears_a_failure_and_the_report_counts_it,
           a_sweep_of_less_memory_clears_nothing, a_failed_burn_stands_until_one_as_long_passes,
           a_short_run_that_goes_badly_is_not_hidden_by_a_long_good_one,
           state_findings_stand_until_a_watch_as_long, a_slow_precision_needs_a_deep_rerun,
           copies_of_one_run_count_once, a_node_that_died_in_a_burn_needs_a_burn,
           running_alone_does_not_excuse_a_network_check_that_never_ran,
           two_machines_of_one_name_stay_apart, a_failure_leaves_with_its_gpu_and_follows_it,
           a_gpu_that_is_gone_is_missing, a_repaired_node_takes_its_partners_slow_paths_with_it,
           a_slow_node_is_not_cleared_by_reruns_of_its_partners,
           a_slow_link_stands_until_that_link_is_measured_again,
           a_report_keeps_the_failure_behind_a_graver_one,
           a_report_keeps_a_gap_behind_a_failure_of_the_node,
           a_report_keeps_the_failure_of_a_gpu_that_left, cutting_a_card_into_slices_clears_nothing,
           random_histories_merge_alike_at_once_and_in_steps)
