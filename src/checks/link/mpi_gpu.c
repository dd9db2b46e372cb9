/* The mpi-gpu check: MPI on device buffers, between ranks of a node and then between nodes. */
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "checks/link/exchange.h"
#include "checks/link/node_pairs.h"

/* A transfer whose partner has crashed must end before this node counts as silent. */
static const double DEADLINE_SHARE = 0.5;

/* A rank whose MPI worker is given the memory of the rank's own GPU. */
struct tested_rank {
    int local_rank;
    const struct gpu *gpu;
    struct worker_ref *worker;
    bool opened;
};

struct device_test {
    struct node_run *run;
    LIST(struct tested_rank) ranks; /* in the order of their local ranks */
};

static struct result *result_of(const struct device_test *test)
{
    return &test->run->node->checks[CHECK_MPI_GPU];
}

static bool sound(const struct device_test *test)
{
    return result_of(test)->outcome == OUTCOME_PASSED;
}

static const struct gpu *working_gpu_of(const struct node_run *run, int local_rank)
{
    LIST_EACH(const struct gpu_slot, slot, run->slots)
        if (!slot->halted && slot->gpu->bus_id == run->node->ranks.at[local_rank].gpu &&
            (slot->gpu->local_rank == local_rank || !slot->gpu->parent_uuid))
            return slot->gpu;
    return NULL;
}

static void choose_ranks(struct device_test *test)
{
    const struct node_run *run = test->run;
    /* Where MPI has not joined the tasks, each is a job of its own. */
    int count = run->context->job.layout.size == 1 ? 1 : (int)run->node->ranks.count;
    for (int i = 0; i < count; i++) {
        const struct gpu *gpu = run->node->ranks.at[i].silent ? NULL : working_gpu_of(run, i);
        /* In exclusive-process mode only one rank can open a GPU. */
        bool barred = gpu && gpu->state.compute_mode == COMPUTE_EXCLUSIVE && gpu->local_rank != i;
        if (gpu && !barred)
            *LIST_ADD(test->ranks) =
                (struct tested_rank){i, gpu, pool_mpi_worker(run->context, i), false};
    }
}

/* A GPU that a rank cannot open says nothing about MPI. */
static void open_gpus(const struct device_test *test)
{
    LIST_EACH(const struct tested_rank, rank, test->ranks)
        worker_order(rank->worker, &device_order_schema, &(struct device_order){rank->gpu->uuid},
                     test->run->context->silence_deadline);
    LIST_EACH(struct tested_rank, rank, test->ranks) {
        struct result opening = {0};
        if (!worker_await(rank->worker, &result_schema, &opening))
            worker_record_loss(rank->worker, &opening);
        rank->opened = opening.outcome == OUTCOME_PASSED;
        if (!rank->opened) {
            char *seen =
                opening.reason ? xstrdup(opening.reason) : failure_describe(&opening.failure);
            result_combine(result_of(test), &(struct result){OUTCOME_NOT_RUN, .reason = seen});
            free(seen);
        }
        schema_release(&result_schema, &opening);
    }
}

static struct exchange_order order_of(const struct device_test *test, enum exchange_kind kind,
                                      int number, bool leads)
{
    return (struct exchange_order){.kind = kind,
                                   .number = number,
                                   .leads = leads,
                                   .deadline =
                                       DEADLINE_SHARE * test->run->context->silence_deadline,
                                   .on_device = true};
}

static void start_in_node(const struct device_test *test, const struct tested_rank *rank,
                          const struct tested_rank *partner, int number)
{
    struct exchange_order order = order_of(
        test, rank == partner ? EXCHANGE_WITH_SELF : EXCHANGE_TIMED, number, rank < partner);
    order.rank = test->run->node->ranks.at[partner->local_rank].rank;
    exchange_start(rank->worker, &order);
}

static void finish_in_node(const struct device_test *test, const struct tested_rank *rank)
{
    struct device_mpi *record = &test->run->node->links.device_mpi;
    struct exchange_answer answer = exchange_finish(rank->worker);
    const struct node_path *path = &answer.path;
    result_combine(result_of(test), &path->result);
    if (fact_known(path->gb_s) && fact_known(path->latency_us)) {
        record->in_node_gb_s =
            fact_of(fmin(path->gb_s.value, fact_or(record->in_node_gb_s, INFINITY)));
        record->in_node_latency_us =
            fact_of(fmax(path->latency_us.value, fact_or(record->in_node_latency_us, 0)));
    }
    schema_release(&exchange_answer_schema, &answer);
}

/* The leader's worker comes last, and is spared if another has failed: it carries the results. */
static void send_to_selves(const struct device_test *test)
{
    for (size_t i = test->ranks.count; i-- > 0 && result_of(test)->outcome != OUTCOME_FAILED;) {
        const struct tested_rank *rank = &test->ranks.at[i];
        if (!rank->opened)
            continue;
        start_in_node(test, rank, rank, run_next_seed(test->run));
        finish_in_node(test, rank);
    }
}

static void measure_in_node(void *context, pair_list pairs)
{
    const struct device_test *test = context;
    if (!sound(test))
        return;
    LIST_EACH(const struct pair, pair, pairs) {
        int number = run_next_seed(test->run);
        start_in_node(test, &test->ranks.at[pair->a], &test->ranks.at[pair->b], number);
        start_in_node(test, &test->ranks.at[pair->b], &test->ranks.at[pair->a], number);
    }
    LIST_EACH(const struct pair, pair, pairs) {
        finish_in_node(test, &test->ranks.at[pair->a]);
        finish_in_node(test, &test->ranks.at[pair->b]);
    }
}

static void test_in_node(struct device_test *test)
{
    choose_ranks(test);
    if (!test->ranks.count)
        result_skip(result_of(test), OUTCOME_NOT_RUN, "no rank has a working GPU");
    open_gpus(test);
    send_to_selves(test);
    pair_schedule_run(
        &(struct pair_schedule){(int)test->ranks.count, PAIRS_RING, 0, measure_in_node, test});
}

static void measure_path(void *device_test, const void *pair_order, void *pair_answer)
{
    const struct device_test *test = device_test;
    const struct pair_order *pair = pair_order;
    struct node_run *run = test->run;
    struct exchange_answer answer = exchange_with_node(
        run->context, pair->partner, order_of(test, EXCHANGE_TIMED, pair->number, pair->leads));
    result_combine(result_of(test), &answer.path.result);
    *(struct pair_answer *)pair_answer =
        node_pairs_record(run, pair, &run->node->links.device_mpi.paths, &answer.path, NULL);
}

static void coordinate_paths(struct job_test *job_test)
{
    node_pairs_run(node_pairs_of_all(job_test), PAIRS_RING, 0);
}

static void test_between_nodes(struct device_test *test)
{
    const struct message_handler handler = {&pair_order_schema, &pair_answer_schema, measure_path,
                                            test};
    job_test_run(
        &(struct job_test){test->run, CHECK_MPI_GPU, true, coordinate_paths, &handler, 1, {0}},
        sound(test) && test->ranks.count && test->ranks.at[0].local_rank == LEADER, NULL);
}

/* Every node has sent its record before it comes here. */
static void save_all(struct job_test *job_test)
{
    job_test->run->save(job_test->run->save_argument);
}

/* Gives false, and ends the result, if there is nothing to test. */
static bool is_due(const struct job *job, struct result *result)
{
    struct fact claimed = job->layout.takes_device_buffers;
    if (job->state == JOB_LOST)
        result_skip(result, OUTCOME_NOT_RUN, "MPI failed");
    else if (job->state == JOB_ALONE)
        result_skip(result, OUTCOME_NOT_APPLICABLE, "MPI was not started");
    else if (!fact_or(claimed, 0))
        result_skip(result, OUTCOME_NOT_APPLICABLE, "%s",
                    fact_known(claimed) ? "MPI does not take device buffers"
                                        : "MPI does not say whether it takes device buffers");
    return result->outcome == OUTCOME_NONE;
}

static void on_leader(struct node_run *run)
{
    struct job *job = &run->context->job;
    struct device_mpi *record = &run->node->links.device_mpi;
    struct device_test test = {.run = run};
    double began = clock_now();
    job_await(run->context);

    /* The test may cost the workers that carry the results, so those are gathered first. */
    record->under_way = is_due(job, result_of(&test));
    if (record->under_way)
        run->save(run->save_argument);
    job_test_run(&(struct job_test){.run = run,
                                    .check = CHECK_MPI_GPU,
                                    .coordinate = record->under_way ? save_all : NULL},
                 true, NULL);
    job->under_test = record->under_way && is_due(job, result_of(&test));

    if (job->under_test)
        test_in_node(&test);
    test_between_nodes(&test);
    record->under_way = false;
    result_of(&test)->seconds = clock_now() - began;
    free(test.ranks.at);
}

const struct check check_mpi_gpu = {.on_leader = on_leader};
