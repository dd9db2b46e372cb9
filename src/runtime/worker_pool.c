#include "runtime/worker_pool.h"

#include "runtime/event_loop.h"

struct worker_ref {
    int id;
    int local_rank;
    int pid;
    bool briefed, busy, dismissed, left;
    json_t *answer;
    struct failure failure;
};

static LIST(struct worker_ref *) workers;

static void tell(const struct worker_ref *worker, const char *kind, json_t *message)
{
    json_object_set_new(message, "kind", json_string(kind));
    json_object_set_new(message, "hand", json_integer(worker->id));
    team_command(worker->local_rank, message);
}

static struct worker_ref *enlist(int local_rank, json_t *message)
{
    struct worker_ref *worker = xcalloc(1, sizeof *worker);
    worker->id = (int)workers.count;
    worker->local_rank = local_rank;
    *LIST_ADD(workers) = worker;
    tell(worker, "hire", message);
    return worker;
}

struct worker_ref *pool_start_worker(int local_rank, json_t *environment)
{
    return enlist(local_rank,
                  json_pack("{so}", "environment", environment ? environment : json_object()));
}

struct worker_ref *pool_borrow_rank(int local_rank)
{
    return enlist(local_rank, json_object());
}

bool worker_lost(const struct worker_ref *worker)
{
    return worker->dismissed || worker->failure.kind != FAILURE_NONE ||
           team_rank_silent(worker->local_rank);
}

void worker_order(struct worker_ref *worker, const char *task, json_t *order, double deadline)
{
    if (worker_lost(worker)) {
        json_decref(order);
        return;
    }
    worker->busy = true;
    tell(worker, "order",
         json_pack("{sssosf}", "task", task, "order", order ? order : json_object(), "deadline",
                   deadline));
}

void worker_notify(struct worker_ref *worker, const char *task, json_t *order)
{
    tell(worker, "aside", json_pack("{ssso}", "task", task, "order", order));
}

bool worker_is_new(struct worker_ref *worker)
{
    bool first = !worker->briefed;
    worker->briefed = true;
    return first;
}

bool worker_ready(const struct worker_ref *worker)
{
    return !worker->busy || worker_lost(worker);
}

json_t *worker_await(struct worker_ref *worker)
{
    while (!worker_ready(worker))
        team_wait();
    json_t *answer = worker->answer;
    worker->answer = NULL;
    return answer;
}

const struct failure *worker_failure(const struct worker_ref *worker)
{
    return &worker->failure;
}

int worker_pid(const struct worker_ref *worker)
{
    return worker->pid;
}

void worker_dismiss(struct worker_ref *worker)
{
    if (!worker->dismissed)
        tell(worker, "dismiss", json_object());
    worker->dismissed = true;
}

void pool_await_exits(void)
{
    for (size_t i = 0; i < workers.count; i++) {
        const struct worker_ref *worker = workers.at[i];
        while (worker->dismissed && !worker->left && !team_rank_silent(worker->local_rank))
            team_wait();
    }
}

bool pool_has_pid(int pid)
{
    for (size_t i = 0; i < workers.count; i++)
        if (pid && workers.at[i]->pid == pid)
            return true;
    return false;
}

void pool_deliver(const json_t *report)
{
    size_t id = json_integer_value(json_object_get(report, "hand"));
    if (id >= workers.count)
        return;
    struct worker_ref *worker = workers.at[id];
    const json_t *failure = json_object_get(report, "failure");
    if (failure)
        schema_decode(&failure_schema, failure, &worker->failure, &(struct error){0});
    if (!worker->pid)
        worker->pid = (int)json_integer_value(json_object_get(report, "pid"));
    worker->left = json_object_get(report, "left");
    worker->busy = false;
    json_decref(worker->answer);
    worker->answer = json_incref(json_object_get(report, "answer"));
}
