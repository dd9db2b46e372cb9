#include "app/collector.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "app/deputy.h"
#include "app/save.h"
#include "base/clock.h"
#include "base/status.h"
#include "runtime/event_loop.h"
#include "runtime/io_thread.h"
#include "runtime/liveness.h"
#include "runtime/mpi/job.h"
#include "runtime/worker_host.h"

/* A node saves after a tenth of its time so far, and the more nodes, the less often. */
static const double SAVE_SHARE = 0.1, SHORTEST_SAVE_GAP = 2, LONGEST_SAVE_GAP = 60;
static const double SAVE_GAP_PER_NODE = 0.02;
/* The collector spends at most this share of its time rewriting reports. */
static const double REWRITE_SHARE = 0.1;

static struct {
    struct run_request *request;
    struct node *own;
    double started_at, save_at, rewrite_at;
    bool final;         /* our record is complete */
    int sent_to;        /* the collector that has it */
    bool spool_failed;  /* the last time, here */
    struct record all;  /* the collector's; by node index */
    bool *is_final;     /* likewise */
    bool other_unsaved; /* another node could not write its spool record */
    bool changed;       /* since the reports were written */
} collect;

static volatile sig_atomic_t stop_signal, resumed;

void collect_start(struct node *own, struct run_request *request)
{
    collect.own = own;
    collect.request = request;
    collect.started_at = clock_now();
    collect.save_at = collect.started_at + SHORTEST_SAVE_GAP;
}

/* True if a rank has newly fallen silent. */
static bool note_silent_ranks(void)
{
    bool news = false;
    for (size_t i = 0; i < collect.own->ranks.count; i++) {
        struct rank *rank = &collect.own->ranks.at[i];
        if (!rank->silent && liveness_rank_silent((int)i))
            news = rank->silent = true;
    }
    return news;
}

static void refresh_own(void)
{
    collect.own->seconds = clock_now() - collect.started_at;
    note_silent_ranks();
}

static void spool_own(void)
{
    const char *folder = collect.request->spool;
    refresh_own();
    collect.spool_failed = folder && !save_spool(folder, collect.own);
}

static void make_room(void)
{
    const struct job *job = job_get();
    if (collect.all.nodes.count == (size_t)job->node_count)
        return;
    while (collect.all.nodes.count < (size_t)job->node_count)
        LIST_ADD(collect.all.nodes);
    free(collect.is_final);
    collect.is_final = xcalloc(job->node_count, sizeof *collect.is_final);
}

static void store(struct node *node, const json_t *json)
{
    schema_release(&node_schema, node);
    schema_decode(&node_schema, json, node, &(struct error){0});
}

/* The whole job as far as it is known. */
static const struct record *assemble(void)
{
    const struct job *job = job_get();
    refresh_own();
    make_room();
    for (int i = 0; i < job->node_count; i++) {
        struct node *node = &collect.all.nodes.at[i];
        if (i == job->node) {
            /* Through JSON like the others, so that it is judged just as it will be saved. */
            json_t *own = schema_encode(&node_schema, collect.own);
            store(node, own);
            json_decref(own);
            continue;
        }
        if (!node->host) {
            node->host = xstrdup(job->nodes[i].host);
            node->started = collect.own->started;
            node->settings = collect.own->settings;
            node->launch.job_id = xstrdup(collect.own->launch.job_id);
        }
        node->silent = liveness_node_silent(i);
    }
    expectations_apply(&collect.request->expectations, &collect.all);
    return &collect.all;
}

static bool rewrite_reports(void)
{
    const struct output *output = &collect.request->output;
    double began = clock_now();
    bool written = !output->files.count || save_reports(output, assemble());
    collect.rewrite_at = began + (clock_now() - began) / REWRITE_SHARE;
    collect.changed = false;
    return written;
}

bool collect_try_outputs(bool reports)
{
    spool_own();
    return (!reports || rewrite_reports()) && !collect.spool_failed;
}

void collect_save(void)
{
    spool_own();
    if (run_is_long(&collect.own->settings))
        deputy_brief(collect.own);
    collect.sent_to = liveness_collector();
    if (!liveness_collecting())
        team_post(collect.sent_to, "record",
                  json_pack("{sisbsbso}", "index", job_get()->node, "final", collect.final,
                            "unsaved", collect.spool_failed, "node",
                            schema_encode(&node_schema, collect.own)));
    else if (!collect.final)
        rewrite_reports();

    double gap = fmin(fmax(collect.own->seconds * SAVE_SHARE, SHORTEST_SAVE_GAP), LONGEST_SAVE_GAP);
    collect.save_at = clock_now() + fmax(gap, job_get()->node_count * SAVE_GAP_PER_NODE);
}

static void take_records(void)
{
    int from = -1;
    for (json_t *note; (note = team_take(&from, "record")); from = -1) {
        make_room();
        int index = (int)json_integer_value(json_object_get(note, "index"));
        store(&collect.all.nodes.at[index], json_object_get(note, "node"));
        collect.changed = true;
        /* After a final record, a new leader may start the node's checks again. */
        collect.is_final[index] = json_is_true(json_object_get(note, "final"));
        if (collect.is_final[index]) {
            collect.other_unsaved |= json_is_true(json_object_get(note, "unsaved"));
            liveness_node_finished(index);
        }
        json_decref(note);
    }
}

static void *print_report(void *status)
{
    const struct output *output = &collect.request->output;
    *(int *)status =
        publish(&(struct output){.json = output->json, .verbose = output->verbose}, &collect.all);
    return NULL;
}

static int report(void)
{
    struct error error;
    struct run_request *request = collect.request;
    /* Only rank 0 has read them, and it may be gone. */
    bool unread = job_get()->rank > 0 && expectations_load(&request->expectations, &error) < 0;
    if (unread)
        complain("%s", error.text);
    const struct record *all = assemble();
    bool unsaved = request->output.files.count && !save_reports(&request->output, all);
    unsaved |= collect.spool_failed || collect.other_unsaved;
    int status = STATUS_INCOMPLETE;
    io_thread_run(&(struct io_thread){0}, print_report, &status, INFINITY);
    return (unread || unsaved) && status != STATUS_FAIL ? STATUS_USAGE : status;
}

int collect_give_up(bool should_report)
{
    spool_own();
    return should_report ? report() : STATUS_INCOMPLETE;
}

static _Noreturn void stop_on_signal(void)
{
    relay_dismiss_all();
    if (liveness_leading() && !collect.final) {
        text_set(&collect.own->interruption, "it was stopped by a signal: %s",
                 strsignal(stop_signal));
        spool_own();
    }
    if (liveness_collecting())
        _exit(report());
    clock_sleep(1); /* mpirun kills the rest as soon as one rank leaves */
    _exit(STATUS_INCOMPLETE);
}

/* After a pause the others may have reported without us. Their word must be read before we save. */
static bool just_woke_up(void)
{
    static const double pause_seconds = 1, catching_up_seconds = 0.2;
    static double last_at, caught_up_at;
    double now = clock_now();
    if (last_at > 0 && now - last_at > pause_seconds)
        caught_up_at = now + catching_up_seconds;
    last_at = now;
    return now < caught_up_at;
}

static void keep_saving(void)
{
    take_records();
    deputy_attend(collect.own);
    if (just_woke_up())
        return;
    if (stop_signal)
        stop_on_signal();
    if (!liveness_leading())
        return;
    double now = clock_now();
    bool due = !collect.final && (resumed || now >= collect.save_at);
    resumed = false;
    if (due || (collect.final && (note_silent_ranks() || collect.sent_to != liveness_collector())))
        collect_save();
    else if (liveness_collecting() && collect.changed && now >= collect.rewrite_at)
        rewrite_reports();
}

static void note_signal(int number)
{
    /* mpirun sends SIGCONT a second before it kills a job. */
    if (number == SIGCONT)
        resumed = true;
    else
        stop_signal = number;
}

void collect_keep_saving(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGCONT, &action, NULL);
    team_set_chore(keep_saving);
}

bool collect_heard_done(void)
{
    json_t *note = team_take(&(int){-1}, "done");
    json_decref(note);
    return note;
}

static bool everyone_accounted_for(void)
{
    const struct job *job = job_get();
    make_room();
    for (int i = 0; i < job->node_count; i++)
        if (i != job->node && !collect.is_final[i] && !liveness_node_silent(i))
            return false;
    return true;
}

static bool anyone_silent(void)
{
    LIST_EACH(const struct node, node, collect.all.nodes) {
        if (node->silent)
            return true;
        LIST_EACH(const struct rank, rank, node->ranks)
            if (rank->silent)
                return true;
    }
    return false;
}

static int report_and_release_nodes(void)
{
    const struct job *job = job_get();
    int status = report();
    /* MPI_Finalize would wait for the silent. */
    if (anyone_silent())
        job_abort(status);
    for (int i = 0; i < job->node_count; i++)
        if (i != job->node)
            team_post(liveness_node_speaker(i), "done", NULL);
    return status;
}

int collect_finish(void)
{
    const struct job *job = job_get();
    collect.final = true;
    liveness_node_finished(job->node);
    collect_save();

    bool released = false;
    while (!released && !(liveness_collecting() && everyone_accounted_for())) {
        team_wait();
        released = collect_heard_done();
    }
    team_set_chore(NULL);
    int status = released ? STATUS_PASS : report_and_release_nodes();
    for (int i = job->local_rank + 1; i < job->local_size; i++)
        team_post(job->local_ranks[i], "done", NULL);
    return status;
}
