/* The workers are real processes: see stub_worker.h. */
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "checks/check.h"
#include "model/terms.h"
#include "stub_context.h"
#include "stub_worker.h"
#include "unit.h"

static const double SHORT_DEADLINE = 0.01;

static struct run_context *context;

static struct worker_ref *start_worker(const char *const *variables)
{
    if (!context)
        context = stub_context();
    return pool_start_worker(context, LEADER, variables);
}

static void order(struct worker_ref *worker, enum stub_action action, char *text, double deadline)
{
    worker_order(worker, &stub_order_schema, &(struct stub_order){action, text}, deadline);
}

/* Valid until the next call. */
static const char *ask(struct worker_ref *worker, enum stub_action action, char *text)
{
    static struct stub_answer answer;
    schema_release(&stub_answer_schema, &answer);
    order(worker, action, text, LONG_DEADLINE);
    ck_assert(worker_await(worker, &stub_answer_schema, &answer));
    return answer.text;
}

/* The order that is under way must lose the worker, and fail a result that had passed so far. */
static void expect_loss(struct worker_ref *worker, const char *description)
{
    ck_assert(!worker_await(worker, &stub_answer_schema, &(struct stub_answer){0}));
    ck_assert(worker_lost(worker));
    struct result result = {.outcome = OUTCOME_PASSED};
    worker_record_loss(worker, &result);
    ck_assert_int_eq(result.outcome, OUTCOME_FAILED);
    char *seen = failure_describe(&result.failure);
    ck_assert_contains(seen, description);
    free(seen);
    schema_release(&result_schema, &result);
}

static bool exists(pid_t pid)
{
    return kill(pid, 0) == 0;
}

START_TEST(each_worker_answers_its_own_orders)
{
    struct worker_ref *first = start_worker(NULL), *second = start_worker(NULL);
    order(first, STUB_ECHO, "one", LONG_DEADLINE);
    ck_assert(!worker_ready(first));
    ck_assert_str_eq(ask(second, STUB_ECHO, "two"), "two");

    struct stub_answer answer = {0};
    ck_assert(worker_await(first, &stub_answer_schema, &answer));
    ck_assert_str_eq(answer.text, "one");
    ck_assert_int_eq(answer.parent_pid, getpid());
    ck_assert_int_ne(worker_pid(first), worker_pid(second));
    ck_assert(pool_has_pid(context, worker_pid(first)));
    ck_assert(!pool_has_pid(context, getpid()));
    free(answer.text);
}
END_TEST

START_TEST(an_order_and_its_answer_may_exceed_the_socket_buffer)
{
    size_t length = 2 << 20;
    char *text = memset(xcalloc(length + 1, 1), 'x', length);
    ck_assert(strcmp(ask(start_worker(NULL), STUB_ECHO, text), text) == 0);
    free(text);
}
END_TEST

START_TEST(notices_are_handled_before_a_later_order)
{
    struct worker_ref *worker = start_worker(NULL);
    worker_notify(worker, &stub_notice_schema, &(struct stub_notice){"first"});
    worker_notify(worker, &stub_notice_schema, &(struct stub_notice){"second"});
    ck_assert(worker_ready(worker));
    ck_assert_str_eq(ask(worker, STUB_RECALL, NULL), "first second");
}
END_TEST

START_TEST(variables_are_added_to_the_ranks_own)
{
    setenv("STUB_A", "rank", 1);
    setenv("STUB_AB", "rank", 1);
    struct worker_ref *worker = start_worker((const char *[]){"STUB_A=x=1", "STUB_B=", NULL});
    ck_assert_str_eq(ask(worker, STUB_READ_VARIABLE, "STUB_A"), "x=1");
    ck_assert_str_eq(ask(worker, STUB_READ_VARIABLE, "STUB_AB"), "rank");
    ck_assert_str_eq(ask(worker, STUB_READ_VARIABLE, "STUB_B"), "");
    ck_assert_str_eq(getenv("STUB_A"), "rank");
}
END_TEST

START_TEST(a_hang_names_the_call_and_ends_the_worker)
{
    struct worker_ref *worker = start_worker(NULL), *other = start_worker(NULL);
    /* Named beforehand, since a busy machine may not run the worker within a short deadline. */
    ask(worker, STUB_CALL, "cuStuck");
    order(worker, STUB_HANG, NULL, SHORT_DEADLINE);
    expect_loss(worker, "cuStuck did not return; its deadline was 0.01 s");
    ck_assert_ptr_null(worker_failure(worker)->name);
    while (exists(worker_pid(worker)))
        wait_for(context, SHORT_DEADLINE);
    ck_assert_str_eq(ask(other, STUB_ECHO, "unharmed"), "unharmed");
}
END_TEST

START_TEST(a_stopped_worker_is_told_from_one_that_hangs)
{
    struct worker_ref *worker = start_worker(NULL);
    ask(worker, STUB_CALL, "cuInnocent");
    ck_assert_int_eq(kill(worker_pid(worker), SIGSTOP), 0);
    ck_assert_int_eq(waitid(P_PID, worker_pid(worker), &(siginfo_t){0}, WSTOPPED | WNOWAIT), 0);
    order(worker, STUB_ECHO, NULL, SHORT_DEADLINE);
    expect_loss(worker, "cuInnocent");
    ck_assert_int_eq(worker_failure(worker)->kind, FAILURE_HANG);
    ck_assert_pstr_eq(worker_failure(worker)->name, FAILURE_WORKER_STOPPED);
}
END_TEST

START_TEST(a_worker_that_is_killed_keeps_the_signal)
{
    static const int signals[] = {SIGKILL, SIGXCPU};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct worker_ref *worker = start_worker(NULL);
        ask(worker, STUB_CALL, "cuInnocent");
        order(worker, STUB_HANG, NULL, LONG_DEADLINE);
        ck_assert_int_eq(kill(worker_pid(worker), signals[i]), 0);
        expect_loss(worker, "cuInnocent: the worker died");
        ck_assert_int_eq(worker_failure(worker)->code, signals[i]);
    }
}
END_TEST

/* Lets the deadline pass with the worker's answer unread, and then looks for a hang. */
static enum failure_kind look_late(struct worker_process *worker, enum stub_action action)
{
    worker_process_send(worker,
                        message_pack(&stub_order_schema, &(struct stub_order){action, "cuStep"}));
    poll_list fds = {0};
    worker_process_watch(worker, &fds, &(double){0});
    poll_list_sleep(&fds, INFINITY);
    clock_sleep(2 * SHORT_DEADLINE);

    struct failure failure = {0};
    json_t *answer = worker_process_poll(worker, &failure);
    ck_assert(message_is(answer, &stub_answer_schema));
    ck_assert_ptr_null(worker_process_poll(worker, &failure));
    enum failure_kind kind = failure.kind;
    schema_release(&failure_schema, &failure);
    json_decref(answer);
    return kind;
}

START_TEST(work_may_outlast_the_deadline_while_it_begins_new_calls)
{
    struct worker_process *worker = worker_process_start((environment_list){0});
    worker_process_set_deadline(worker, SHORT_DEADLINE);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(look_late(worker, STUB_CALL), FAILURE_NONE);
    ck_assert_int_eq(look_late(worker, STUB_ECHO), FAILURE_HANG);
    worker_process_destroy(worker);
}
END_TEST

START_TEST(a_crash_names_the_signal_and_the_call)
{
    struct worker_ref *worker = start_worker(NULL);
    order(worker, STUB_ABORT, "cuFatal", LONG_DEADLINE);
    expect_loss(worker, "cuFatal: the worker died: Aborted (6)");
    order(worker, STUB_ECHO, "too late", LONG_DEADLINE);
    expect_loss(worker, "cuFatal");
}
END_TEST

START_TEST(an_exit_is_a_crash_even_with_status_zero)
{
    struct worker_ref *worker = start_worker(NULL);
    order(worker, STUB_EXIT, "cuQuit", LONG_DEADLINE);
    expect_loss(worker, "cuQuit: the worker died: exit status (0)");
}
END_TEST

START_TEST(a_stop_signal_is_left_to_the_rank)
{
    struct worker_ref *worker = start_worker(NULL);
    ask(worker, STUB_ECHO, "started");
    ck_assert_int_eq(kill(worker_pid(worker), SIGTERM), 0);
    ck_assert_str_eq(ask(worker, STUB_ECHO, "alive"), "alive");
}
END_TEST

START_TEST(an_order_that_does_not_decode_loses_the_worker)
{
    const struct schema misfit = {"stub_order", sizeof(int),
                                  &(struct field){.name = "text", .kind = VALUE_INT}, 1};
    struct worker_ref *worker = start_worker(NULL);
    worker_order(worker, &misfit, &(int){1}, LONG_DEADLINE);
    expect_loss(worker, "stub_order.text: expected text");
}
END_TEST

START_TEST(an_unknown_notice_fails_the_next_order)
{
    struct worker_ref *worker = start_worker(NULL);
    worker_notify(worker, &(struct schema)MESSAGE_EMPTY(unheard_of), NULL);
    order(worker, STUB_ECHO, "sound", LONG_DEADLINE);
    expect_loss(worker, "did not expect unheard_of");
}
END_TEST

START_TEST(an_answer_that_does_not_decode_loses_the_worker)
{
    const struct schema misfit = {"stub_answer", sizeof(int),
                                  &(struct field){.name = "text", .kind = VALUE_INT}, 1};
    struct worker_ref *worker = start_worker(NULL);
    order(worker, STUB_ECHO, "no number", LONG_DEADLINE);
    ck_assert(!worker_await(worker, &misfit, &(int){0}));
    expect_loss(worker, "stub_answer.text: expected a 32-bit integer");
}
END_TEST

START_TEST(details_that_do_not_decode_fail_the_check)
{
    struct worker_ref *worker = start_worker(NULL);
    struct check_order check = {
        .check = CHECK_HOST_BANDWIDTH,
        .details = json_pack("{si}", checks[CHECK_HOST_BANDWIDTH]->order->name, 1)};
    struct measured measured = {0};
    worker_order(worker, &check_order_schema, &check, LONG_DEADLINE);
    ck_assert(worker_await(worker, &measured_schema, &measured));
    ck_assert_int_eq(measured.result.outcome, OUTCOME_FAILED);
    ck_assert_str_eq(measured.result.failure.call, "reading a message");
    ck_assert_contains(measured.result.failure.detail, "expected an object");
    schema_release(&measured_schema, &measured);
    json_decref(check.details);
}
END_TEST

START_TEST(dismissed_workers_are_gone_once_awaited)
{
    struct worker_ref *idle = start_worker(NULL), *busy = start_worker(NULL),
                      *kept = start_worker(NULL);
    ask(idle, STUB_ECHO, "started");
    ask(busy, STUB_ECHO, "started");
    order(busy, STUB_HANG, NULL, LONG_DEADLINE);
    worker_dismiss(idle);
    worker_dismiss(busy);
    pool_await_exits(context);
    ck_assert(!exists(worker_pid(idle)) && !exists(worker_pid(busy)));
    ck_assert(worker_lost(idle) && worker_lost(busy));
    ck_assert_int_eq(worker_failure(busy)->kind, FAILURE_NONE);
    ck_assert_str_eq(ask(kept, STUB_ECHO, "alive"), "alive");
}
END_TEST

START_TEST(a_worker_exits_when_its_rank_hangs_up)
{
    struct worker_process *worker = worker_process_start((environment_list){0});
    worker_process_hang_up(worker);
    while (!worker_process_gone(worker))
        clock_sleep(1e-3);
    ck_assert(worker_process_succeeded(worker));
    worker_process_destroy(worker);
}
END_TEST

START_TEST(a_missing_mpi_worker_loses_the_job)
{
    context = stub_context();
    job_start(context, "no-such-program", 0, 2);
    job_await_library(context);
    job_join(context, &(struct join_order){.host = "n0"});
    ck_assert_int_eq(context->job.state, JOB_LOST);
    ck_assert_int_eq(context->job.failure.code, ENOENT);
    ck_assert_contains(context->job.failure.detail, "/no-such-program");
    ck_assert(worker_lost(pool_mpi_worker(context, LEADER)));
    ck_assert(!worker_process_succeeded(context->job.worker));
}
END_TEST

UNIT_SUITE(workers, each_worker_answers_its_own_orders,
           an_order_and_its_answer_may_exceed_the_socket_buffer,
           notices_are_handled_before_a_later_order, variables_are_added_to_the_ranks_own,
           a_hang_names_the_call_and_ends_the_worker, a_stopped_worker_is_told_from_one_that_hangs,
           a_worker_that_is_killed_keeps_the_signal,
           work_may_outlast_the_deadline_while_it_begins_new_calls,
           a_crash_names_the_signal_and_the_call, an_exit_is_a_crash_even_with_status_zero,
           a_stop_signal_is_left_to_the_rank, an_order_that_does_not_decode_loses_the_worker,
           an_unknown_notice_fails_the_next_order, an_answer_that_does_not_decode_loses_the_worker,
           details_that_do_not_decode_fail_the_check, dismissed_workers_are_gone_once_awaited,
           a_worker_exits_when_its_rank_hangs_up, a_missing_mpi_worker_loses_the_job)
