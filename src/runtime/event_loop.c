#include "runtime/event_loop.h"

#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtime/liveness.h"
#include "runtime/mpi/doorbell.h"
#include "runtime/mpi/job.h"
#include "runtime/worker_host.h"
#include "runtime/worker_pool.h"

/* While news may come unannounced, a nap is a small share of the wait so far. */
static const double NAP_SHARE = 1.0 / 8, SHORTEST_NAP = 100e-6, LONGEST_NAP = 5e-3;
/* Otherwise only deadlines and heartbeats need a look now and then. */
static const double SOUND_SLEEP = 0.1;
/* MPI may show a message only at the second or third look. */
enum {
    POLLS_PER_RING = 3
};

static json_t *inbox;
static double active_at;
static void (*poll_chore)(void);
static bool chore_barred;

static const char *text_at(const json_t *message, const char *key)
{
    return json_string_value(json_object_get(message, key));
}

static int leader_rank(void)
{
    return job_get()->local_ranks[liveness_leader()];
}

/* The others have gone on without this rank, and will end the job. It must not blame them. */
static _Noreturn void retire(void)
{
    relay_dismiss_all();
    for (;;)
        pause();
}

static void deliver(int from, json_t *message)
{
    const char *kind = text_at(message, "kind");
    if (text_equal(kind, "note")) {
        inbox = inbox ? inbox : json_array();
        json_object_set_new(message, "from", json_integer(from));
        json_array_append(inbox, message);
    } else if (text_equal(kind, "report")) {
        pool_deliver(message);
    } else if (text_equal(kind, "retire")) {
        retire();
    } else if (!text_equal(kind, "beat") && from == leader_rank()) {
        relay_obey(message);
    }
}

static void send_message(int rank, json_t *message)
{
    const struct job *job = job_get();
    json_object_set_new(message, "node", json_integer(job->node));
    if (rank == job->rank)
        deliver(rank, message);
    else
        job_send(rank, message);
    json_decref(message);
    active_at = clock_now();
}

static void run_chore(void)
{
    if (chore_barred || !poll_chore)
        return;
    chore_barred = true;
    poll_chore();
    chore_barred = false;
}

bool team_poll(void)
{
    bool active = false;
    int from;
    for (json_t *message; (message = job_receive(&from)); json_decref(message)) {
        liveness_heard(from, (int)json_integer_value(json_object_get(message, "node")), message);
        active |= !text_equal(text_at(message, "kind"), "beat");
        deliver(from, message);
        /* The records of a large job take seconds to read, and must not pile up. */
        liveness_beat();
        run_chore();
    }
    for (json_t *report; (report = relay_next_report()); active = true)
        send_message(leader_rank(), report);
    int leader = liveness_leader();
    liveness_watch();
    liveness_beat();
    if (liveness_leader() != leader)
        relay_dismiss_all();
    run_chore();
    if (active)
        active_at = clock_now();
    return active;
}

static double choose_nap(void)
{
    static bool bell_works;
    static int polls_due;
    if (doorbell_answer()) {
        bell_works = true;
        polls_due = POLLS_PER_RING;
    }
    if (polls_due > 0) {
        polls_due--;
        return 0;
    }
    /* Only leaders hear from other nodes, or wait for a set time. */
    if (bell_works && !liveness_leading() && !job_in_transit() && !relay_anyone_leaving())
        return SOUND_SLEEP;
    return fmin(fmax((clock_now() - active_at) * NAP_SHARE, SHORTEST_NAP), LONGEST_NAP);
}

void team_wait(void)
{
    if (!team_poll())
        relay_sleep(choose_nap(), doorbell_fd());
}

void team_keep_in_touch(void)
{
    bool barred = chore_barred;
    chore_barred = true;
    if (liveness_started())
        team_poll();
    chore_barred = barred;
}

void team_set_chore(void (*chore)(void))
{
    poll_chore = chore;
}

void team_post(int rank, const char *topic, json_t *note)
{
    send_message(rank, json_pack("{ssssso}", "kind", "note", "topic", topic, "note",
                                 note ? note : json_object()));
}

json_t *team_take(int *rank, const char *topic)
{
    size_t i;
    json_t *message;
    json_array_foreach(inbox, i, message) {
        int from = (int)json_integer_value(json_object_get(message, "from"));
        if ((*rank >= 0 && from != *rank) || !text_equal(text_at(message, "topic"), topic))
            continue;
        json_t *note = json_incref(json_object_get(message, "note"));
        json_array_remove(inbox, i);
        *rank = from;
        return note;
    }
    return NULL;
}

void team_tell_node(int node, const char *topic, json_t *note)
{
    team_post(job_get()->nodes[node].first_rank, topic, note);
}

json_t *team_hear_node(int node, const char *topic)
{
    for (int rank = job_get()->nodes[node].first_rank;; team_wait()) {
        json_t *note = team_take(&rank, topic);
        if (note || team_node_absent(node) || team_node_absent(job_get()->node))
            return note;
    }
}

bool team_node_absent(int node)
{
    return liveness_node_absent(node);
}

void team_command(int local_rank, json_t *message)
{
    send_message(job_get()->local_ranks[local_rank], message);
}

bool team_rank_silent(int local_rank)
{
    return liveness_rank_silent(local_rank);
}
