#include "runtime/liveness.h"

#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "runtime/mpi/job.h"

enum {
    BEATS_PER_DEADLINE = 8
};
/* A node gets longer than a rank, so that its next rank can take over in time. */
static const double NODE_PATIENCE = 1.5;
/* Under this, a rank that sleeps or waits for a core would be given up. */
static const double SHORTEST_DEADLINE = 2;

struct contact {
    double heard_at;
    bool silent;
    bool absent; /* of a node */
    int speaker; /* of a node: the rank that last spoke for it */
};

struct heir {
    int node, rank;
};

static struct {
    double deadline;
    double next_beat_at;
    int leader;
    LIST(struct heir) heirs; /* who collects, in order of succession */
    size_t heir;             /* past the last, each leader collects for itself */
    struct contact *ranks;
    struct contact *nodes;
} roster;

/* What stops two first ranks may have stopped them all, so a second rank is third in line. */
static void list_heirs(void)
{
    const struct job *job = job_get();
    for (int i = 0; i < job->node_count; i++) {
        *LIST_ADD(roster.heirs) = (struct heir){i, job->nodes[i].first_rank};
        if (i == 1 && job->nodes[0].second_rank >= 0)
            *LIST_ADD(roster.heirs) = (struct heir){0, job->nodes[0].second_rank};
    }
}

void liveness_start(double deadline)
{
    const struct job *job = job_get();
    double now = clock_attentive();
    roster.deadline = fmax(deadline, SHORTEST_DEADLINE);
    roster.next_beat_at = now + roster.deadline / BEATS_PER_DEADLINE;
    roster.ranks = xcalloc(job->local_size, sizeof *roster.ranks);
    roster.nodes = xcalloc(job->node_count, sizeof *roster.nodes);
    for (int i = 0; i < job->local_size; i++)
        roster.ranks[i].heard_at = now;
    for (int i = 0; i < job->node_count; i++)
        roster.nodes[i] = (struct contact){.heard_at = now, .speaker = job->nodes[i].first_rank};
    list_heirs();
}

bool liveness_started(void)
{
    return roster.ranks;
}

int liveness_leader(void)
{
    return roster.leader;
}

int liveness_collector(void)
{
    return roster.heir < roster.heirs.count ? roster.heirs.at[roster.heir].rank
                                            : job_get()->local_ranks[roster.leader];
}

bool liveness_leading(void)
{
    return roster.leader == job_get()->local_rank;
}

bool liveness_collecting(void)
{
    return liveness_collector() == job_get()->rank;
}

bool liveness_rank_silent(int local_rank)
{
    return roster.ranks && roster.ranks[local_rank].silent;
}

bool liveness_node_silent(int node)
{
    return roster.nodes && roster.nodes[node].silent;
}

int liveness_node_speaker(int node)
{
    return roster.nodes[node].speaker;
}

void liveness_node_finished(int node)
{
    if (roster.nodes)
        roster.nodes[node].absent = true;
}

bool liveness_node_absent(int node)
{
    return roster.nodes && roster.nodes[node].absent;
}

void liveness_heard(int rank, int node, const json_t *message)
{
    const struct job *job = job_get();
    double now = clock_attentive();
    if (node == job->node) {
        for (int i = 0; i < job->local_size; i++)
            if (job->local_ranks[i] == rank)
                roster.ranks[i].heard_at = now;
        return;
    }
    struct contact *contact = &roster.nodes[node];
    contact->heard_at = now;
    contact->speaker = rank;
    contact->absent |= rank != job->nodes[node].first_rank;

    size_t i;
    json_t *absent;
    json_array_foreach(json_object_get(message, "absent"), i, absent)
        roster.nodes[json_integer_value(absent)].absent = true;
}

static void beat_to_nodes(json_t *beat)
{
    const struct job *job = job_get();
    json_t *absent = json_array();
    for (int i = 0; i < job->node_count; i++)
        if (roster.nodes[i].absent)
            json_array_append_new(absent, json_integer(i));
    json_object_set_new(beat, "absent", absent);
    for (int i = 0; i < job->node_count; i++)
        if (i != job->node && !roster.nodes[i].silent)
            job_send(roster.nodes[i].speaker, beat);
}

void liveness_beat(void)
{
    const struct job *job = job_get();
    double now = clock_attentive();
    if (!liveness_started() || now < roster.next_beat_at)
        return;
    roster.next_beat_at = now + roster.deadline / BEATS_PER_DEADLINE;
    json_t *beat = json_pack("{sssi}", "kind", "beat", "node", job->node);
    if (liveness_leading()) {
        for (int i = roster.leader + 1; i < job->local_size; i++)
            if (!roster.ranks[i].silent)
                job_send(job->local_ranks[i], beat);
        if (liveness_collecting())
            beat_to_nodes(beat);
        else
            job_send(liveness_collector(), beat);
    } else {
        job_send(job->local_ranks[roster.leader], beat);
    }
    json_decref(beat);
}

/* Those who had no reason to write to us so far get their full time from now on. */
static void restart_timers(struct contact *contacts, int from, int count, double now)
{
    for (int i = from; i < count; i++)
        contacts[i].heard_at = now;
    roster.next_beat_at = now;
}

static void tell_to_retire(int rank)
{
    json_t *message = json_pack("{sssi}", "kind", "retire", "node", job_get()->node);
    job_send(rank, message);
    json_decref(message);
}

static bool give_up_if_overdue(int local_rank, double now)
{
    struct contact *rank = &roster.ranks[local_rank];
    if (rank->silent || now - rank->heard_at <= roster.deadline)
        return false;
    tell_to_retire(job_get()->local_ranks[local_rank]);
    return rank->silent = true;
}

static void watch_leader(double now)
{
    const struct job *job = job_get();
    if (!give_up_if_overdue(roster.leader, now))
        return;
    roster.leader++;
    roster.nodes[job->node].absent = true;
    restart_timers(roster.ranks, roster.leader, job->local_size, now);
    restart_timers(roster.nodes, 0, job->node_count, now);
}

static void watch_collector(double now)
{
    const struct job *job = job_get();
    struct heir heir = roster.heirs.at[roster.heir];
    struct contact *collector = &roster.nodes[heir.node];
    bool was_our_leader = heir.node == job->node;
    bool replaced = collector->speaker > heir.rank;
    if (!was_our_leader && !replaced && now - collector->heard_at <= roster.deadline)
        return;
    collector->absent = true;
    roster.heir++;
    restart_timers(roster.nodes, 0, job->node_count, now);
    if (liveness_collecting())
        tell_to_retire(heir.rank);
}

static void watch_as_leader(double now)
{
    const struct job *job = job_get();
    for (int i = roster.leader + 1; i < job->local_size; i++)
        give_up_if_overdue(i, now);
    if (!liveness_collecting()) {
        watch_collector(now);
        return;
    }
    for (int i = 0; i < job->node_count; i++) {
        struct contact *node = &roster.nodes[i];
        node->silent = i != job->node && now - node->heard_at > NODE_PATIENCE * roster.deadline;
        node->absent |= node->silent;
    }
}

void liveness_watch(void)
{
    if (!liveness_started())
        return;
    double now = clock_attentive();
    if (liveness_leading())
        watch_as_leader(now);
    else
        watch_leader(now);
}
