#include "checks/link/phase.h"

#include <stdlib.h>

#include "checks/link/note.h"
#include "runtime/event_loop.h"
#include "runtime/mpi/job.h"

static const char ARRIVAL[] = "arrival", ORDER[] = "order", ANSWER[] = "answer";

/* For each node, its arrival at a stage that the chair has yet to reach. */
static json_t **early;

static void send_away(int node)
{
    team_tell_node(node, ORDER, json_pack("{sb}", "adjourned", true));
}

/* NULL if the node is absent or past this stage. */
static json_t *await_arrival(int node, enum stage stage)
{
    for (;;) {
        json_t *arrival = early[node] ? early[node] : team_hear_node(node, ARRIVAL);
        int its_stage = note_int(arrival, "stage");
        early[node] = its_stage > (int)stage ? arrival : NULL;
        if (!arrival || its_stage >= (int)stage)
            return early[node] ? NULL : arrival;
        json_decref(arrival);
        send_away(node);
    }
}

static void admit(struct meeting *meeting, int node, json_t *card)
{
    if (card)
        *LIST_ADD(meeting->members) = (struct member){.node = node, .card = json_incref(card)};
    else if (node != job_get()->node)
        send_away(node);
}

static void take_the_chair(struct meeting *meeting, json_t *card)
{
    const struct job *job = job_get();
    early = early ? early : xcalloc(job->node_count, sizeof *early);
    admit(meeting, job->node, card);
    for (int node = job->node + 1; node < job->node_count; node++) {
        json_t *arrival = await_arrival(node, meeting->stage);
        if (arrival)
            admit(meeting, node, json_object_get(arrival, "card"));
        json_decref(arrival);
    }
    if (meeting->chair)
        meeting->chair(meeting);
    LIST_EACH(struct member, member, meeting->members) {
        if (member->node != job->node)
            send_away(member->node);
        json_decref(member->card);
        json_decref(member->answer);
    }
    free(meeting->members.at);
}

/* False if the chair was lost. */
static bool follow(struct meeting *meeting, int chair, json_t *card)
{
    team_tell_node(chair, ARRIVAL, json_pack("{sisO*}", "stage", meeting->stage, "card", card));
    for (json_t *order; (order = team_hear_node(chair, ORDER));) {
        bool adjourned = note_flag(order, "adjourned") || !meeting->serve;
        if (!adjourned)
            team_tell_node(chair, ANSWER, meeting->serve(meeting, order));
        json_decref(order);
        if (adjourned)
            return true;
    }
    return false;
}

void meeting_attend(struct meeting *meeting, json_t *card)
{
    int self = job_get()->node;
    for (int chair = 0; chair <= self && !team_node_absent(self); chair++) {
        if (chair == self)
            take_the_chair(meeting, card);
        else if (!team_node_absent(chair) && follow(meeting, chair, card))
            break;
    }
    json_decref(card);
}

void meeting_round(struct meeting *meeting)
{
    int self = job_get()->node;
    LIST_EACH(struct member, member, meeting->members) {
        json_decref(member->answer);
        member->answer = NULL;
        if (member->order && member->node != self && !team_node_absent(member->node))
            team_tell_node(member->node, ORDER, json_incref(member->order));
    }
    /* The chair is the first member, so it does its part before it waits for anyone. */
    LIST_EACH(struct member, member, meeting->members) {
        if (member->order)
            member->answer = member->node == self ? meeting->serve(meeting, member->order)
                                                  : team_hear_node(member->node, ANSWER);
        json_decref(member->order);
        member->order = NULL;
    }
}

void meeting_ask_all(struct meeting *meeting, json_t *order)
{
    LIST_EACH(struct member, member, meeting->members)
        member->order = json_incref(order);
    json_decref(order);
    meeting_round(meeting);
}
