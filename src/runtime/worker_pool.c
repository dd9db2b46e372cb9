#include "runtime/worker_pool.h"

#include "runtime/event_loop.h"

struct hand {
    int id;
    int local_rank;
    int pid;
    bool briefed, busy, dismissed, left;
    json_t *answer;
    struct failure failure;
};

static LIST(struct hand *) hands;

static void tell(const struct hand *hand, const char *kind, json_t *message)
{
    json_object_set_new(message, "kind", json_string(kind));
    json_object_set_new(message, "hand", json_integer(hand->id));
    team_command(hand->local_rank, message);
}

static struct hand *enlist(int local_rank, json_t *message)
{
    struct hand *hand = xcalloc(1, sizeof *hand);
    hand->id = (int)hands.count;
    hand->local_rank = local_rank;
    *LIST_ADD(hands) = hand;
    tell(hand, "hire", message);
    return hand;
}

struct hand *crew_hire(int local_rank, json_t *environment)
{
    return enlist(local_rank,
                  json_pack("{so}", "environment", environment ? environment : json_object()));
}

struct hand *crew_borrow_rank(int local_rank)
{
    return enlist(local_rank, json_object());
}

bool hand_lost(const struct hand *hand)
{
    return hand->dismissed || hand->failure.kind != FAILURE_NONE ||
           team_rank_silent(hand->local_rank);
}

void hand_order(struct hand *hand, const char *task, json_t *order, double deadline)
{
    if (hand_lost(hand)) {
        json_decref(order);
        return;
    }
    hand->busy = true;
    tell(hand, "order",
         json_pack("{sssosf}", "task", task, "order", order ? order : json_object(), "deadline",
                   deadline));
}

void hand_aside(struct hand *hand, const char *task, json_t *order)
{
    tell(hand, "aside", json_pack("{ssso}", "task", task, "order", order));
}

bool hand_needs_briefing(struct hand *hand)
{
    bool first = !hand->briefed;
    hand->briefed = true;
    return first;
}

bool hand_ready(const struct hand *hand)
{
    return !hand->busy || hand_lost(hand);
}

json_t *hand_await(struct hand *hand)
{
    while (!hand_ready(hand))
        team_wait();
    json_t *answer = hand->answer;
    hand->answer = NULL;
    return answer;
}

const struct failure *hand_failure(const struct hand *hand)
{
    return &hand->failure;
}

int hand_pid(const struct hand *hand)
{
    return hand->pid;
}

void hand_dismiss(struct hand *hand)
{
    if (!hand->dismissed)
        tell(hand, "dismiss", json_object());
    hand->dismissed = true;
}

void crew_await_departures(void)
{
    for (size_t i = 0; i < hands.count; i++) {
        const struct hand *hand = hands.at[i];
        while (hand->dismissed && !hand->left && !team_rank_silent(hand->local_rank))
            team_wait();
    }
}

bool crew_has_pid(int pid)
{
    for (size_t i = 0; i < hands.count; i++)
        if (pid && hands.at[i]->pid == pid)
            return true;
    return false;
}

void crew_deliver(const json_t *report)
{
    size_t id = json_integer_value(json_object_get(report, "hand"));
    if (id >= hands.count)
        return;
    struct hand *hand = hands.at[id];
    const json_t *failure = json_object_get(report, "failure");
    if (failure)
        layout_decode(&failure_layout, failure, &hand->failure, &(struct error){0});
    if (!hand->pid)
        hand->pid = (int)json_integer_value(json_object_get(report, "pid"));
    hand->left = json_object_get(report, "left");
    hand->busy = false;
    json_decref(hand->answer);
    hand->answer = json_incref(json_object_get(report, "answer"));
}
