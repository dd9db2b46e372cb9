/*
 * The leader's half of the threads check. It runs in the scouts, which see the GPUs that a rank's
 * own program would see, and each takes only the GPUs that its ranks were given.
 */
#include "checks/threads.h"
#include "run/rig.h"

static struct hand *scout_of(const struct rig *rig, const struct station *station)
{
    return station->halted ? NULL : rig->scouts[station->gpu->local_rank];
}

static bool first_of_its_scout(const struct rig *rig, const struct station *station)
{
    for (const struct station *earlier = rig->stations.at; earlier < station; earlier++)
        if (scout_of(rig, earlier) == scout_of(rig, station))
            return false;
    return scout_of(rig, station);
}

static void give_order(const struct rig *rig, const struct station *first)
{
    json_t *uuids = json_array();
    LIST_EACH(const struct station, station, rig->stations)
        if (scout_of(rig, station) == scout_of(rig, first))
            json_array_append_new(uuids, json_string(station->gpu->uuid));
    rig_order_hand(rig, scout_of(rig, first), first->gpu, CHECK_THREADS,
                   json_pack("{so}", "uuids", uuids));
}

static void collect(const struct rig *rig, struct hand *scout)
{
    json_t *reply = hand_await(scout);
    const json_t *answer = json_object_get(reply, "answer");
    const json_t *seconds = json_object_get(json_object_get(reply, "result"), "seconds");
    LIST_EACH(const struct station, station, rig->stations) {
        if (scout_of(rig, station) != scout)
            continue;
        struct result *result = &station->gpu->checks[CHECK_THREADS];
        if (reply)
            layout_decode(&result_layout, json_object_get(answer, station->gpu->uuid), result,
                          &(struct error){0});
        else
            rig_record_loss(scout, result);
        result->seconds = json_number_value(seconds);
    }
    json_decref(reply);
}

/* In exclusive-process mode, a GPU takes no second context. */
static void clear_the_gpus(const struct rig *rig)
{
    LIST_EACH(const struct station, station, rig->stations)
        if (!station->halted && station->hand != scout_of(rig, station))
            hand_dismiss(station->hand);
    crew_await_departures();
}

static void conduct(struct rig *rig)
{
    LIST_EACH(struct station, station, rig->stations)
        if (!station->halted && (!scout_of(rig, station) || hand_lost(scout_of(rig, station))))
            station_halt(station, "the worker that sees all of its rank's GPUs was lost");
    clear_the_gpus(rig);
    LIST_EACH(const struct station, station, rig->stations)
        if (first_of_its_scout(rig, station))
            give_order(rig, station);
    LIST_EACH(const struct station, station, rig->stations)
        if (station->halted)
            result_skip(&station->gpu->checks[CHECK_THREADS], OUTCOME_NOT_RUN, "%s",
                        station->halted);
        else if (first_of_its_scout(rig, station))
            collect(rig, scout_of(rig, station));
}

const struct check check_threads = {.run = threads_run, .conduct = conduct, .heavy = true};
