#include "checks/link/peer_round.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "checks/link/note.h"
#include "model/error_codes.h"

struct trial {
    const struct node_run *run;
    enum peer_mode mode;
    json_int_t seed; /* of the sender's source; the receiver's is one more */
};

json_t *seat_collect(const struct seat *seat)
{
    json_t *answer = slot_collect(seat->slot);
    if (note_flag(answer, "done"))
        return answer;
    json_decref(answer);
    return NULL;
}

static int copy_bytes(const struct course *course, enum peer_mode mode)
{
    if (mode == PEER_SMALL)
        return PEER_SMALL_COPIES * PEER_SMALL_BYTES;
    return (int)fmin(note_int(course->from->block, "room"), note_int(course->to->block, "room"));
}

static void give(const struct trial *trial, const struct course *course, const struct seat *seat,
                 enum peer_step step, json_int_t seed)
{
    json_t *order =
        json_pack("{sisisisIsb}", "step", step, "mode", trial->mode, "bytes",
                  copy_bytes(course, trial->mode), "seed", seed, "sends", seat == course->from);
    if (step == PEER_ATTACH)
        json_object_set(order, "block", course->to->block);
    slot_order(trial->run, seat->slot, CHECK_PEER, order);
}

static json_t *collect(struct course *course, const struct seat *seat)
{
    json_t *answer = seat_collect(seat);
    course->stopped |= !answer;
    return answer;
}

static void collect_result(struct course *course, const struct seat *seat, struct result *result)
{
    json_t *answer = collect(course, seat);
    note_add_result(answer, result);
    json_decref(answer);
}

static bool cgroups_differ(const struct node *node, const struct course *course)
{
    return !text_equal(node->ranks.at[course->from->slot->gpu->local_rank].device_files,
                       node->ranks.at[course->to->slot->gpu->local_rank].device_files);
}

/* Such GPUs always have peer access, unless something is wrong. */
static bool share_a_switch(const struct course *course)
{
    const struct gpu *from = course->from->slot->gpu, *to = course->to->slot->gpu;
    return from->state.on_nvswitch && text_equal(from->name, to->name) &&
           fact_or(from->state.nvlinks_active, 0) > 0 && fact_or(to->state.nvlinks_active, 0) > 0;
}

static void explain_refusal(const struct node *node, const struct course *course,
                            const struct failure *failure)
{
    struct result *result = &course->path->result;
    char *seen = failure_describe(failure);
    bool unsupported = failure_class(failure) == ERROR_UNSUPPORTED;
    /* Such cgroups come with a common way to launch. Only an acceptance run must do without. */
    if (cgroups_differ(node, course))
        result_skip(result,
                    node->settings.level == LEVEL_DEEP ? OUTCOME_NOT_RUN : OUTCOME_UNAVAILABLE,
                    "the ranks' device cgroups forbid copies between their GPUs");
    else if (unsupported && !share_a_switch(course))
        result_skip(result, OUTCOME_NOT_APPLICABLE, "no peer access");
    else
        result_skip(result, OUTCOME_NOT_RUN, "%s", seen);
    free(seen);
}

static void attach(const struct trial *trial, course_list courses)
{
    LIST_EACH(struct course, course, courses)
        give(trial, course, course->from, PEER_ATTACH, 0);
    LIST_EACH(struct course, course, courses) {
        struct result mapping = {0};
        note_add_result(course->to->block, &mapping);
        collect_result(course, course->from, &mapping);
        course->stopped |= mapping.outcome == OUTCOME_FAILED;
        if (mapping.outcome == OUTCOME_FAILED && !course->to->slot->halted &&
            course->path->result.outcome != OUTCOME_FAILED)
            explain_refusal(trial->run->node, course, &mapping.failure);
        schema_release(&result_schema, &mapping);
    }
}

static void record_time(const struct course *course, enum peer_mode mode, double seconds)
{
    struct peer_path *path = course->path;
    if (seconds <= 0)
        return;
    double gb_s = copy_bytes(course, mode) / seconds / 1e9;
    if (mode == PEER_SMALL)
        metric_keep_best(METRIC_COPY_LATENCY, &path->latency_us,
                         fact_of(seconds / PEER_SMALL_COPIES * 1e6));
    else if (mode == PEER_ONE_WAY)
        metric_keep_best(METRIC_PEER, &path->gb_s, fact_of(gb_s));
    else
        metric_keep_best(METRIC_PEER, &path->both_ways_gb_s, fact_of(2 * gb_s));
}

static void prepare(const struct trial *trial, course_list courses)
{
    LIST_EACH(struct course, course, courses)
        if (!course->stopped) {
            give(trial, course, course->from, PEER_PREPARE, trial->seed);
            give(trial, course, course->to, PEER_PREPARE, trial->seed + 1);
        }
    LIST_EACH(struct course, course, courses)
        if (!course->stopped) {
            json_decref(collect(course, course->from));
            json_decref(collect(course, course->to));
        }
}

static void copy(const struct trial *trial, course_list courses)
{
    LIST_EACH(struct course, course, courses)
        if (!course->stopped)
            give(trial, course, course->from, PEER_COPY, 0);
    LIST_EACH(struct course, course, courses) {
        json_t *answer = course->stopped ? NULL : collect(course, course->from);
        record_time(course, trial->mode, note_number(answer, "seconds"));
        json_decref(answer);
    }
}

static void verify(const struct trial *trial, course_list courses)
{
    bool both = trial->mode == PEER_BOTH_WAYS;
    LIST_EACH(struct course, course, courses) {
        if (course->stopped)
            continue;
        give(trial, course, course->to, PEER_VERIFY, trial->seed);
        if (both)
            give(trial, course, course->from, PEER_VERIFY, trial->seed + 1);
    }
    LIST_EACH(struct course, course, courses) {
        if (course->stopped)
            continue;
        collect_result(course, course->to, &course->path->result);
        if (both)
            collect_result(course, course->from, &course->path->result);
    }
}

/* Tells a bad path from a bad GPU. */
static void stage_through_host(const struct trial *trial, struct course *course)
{
    const struct seat *ends[] = {course->from, course->to};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        give(trial, course, ends[i], PEER_STAGE, trial->seed);
        collect_result(course, ends[i], &course->path->staged);
    }
}

void peer_round_run(const struct node_run *run, course_list courses, const enum peer_mode *modes,
                    size_t mode_count)
{
    static json_int_t seed;
    struct trial trial = {.run = run};
    attach(&trial, courses);
    for (size_t i = 0; i < mode_count; i++) {
        trial = (struct trial){run, modes[i], seed += 2};
        prepare(&trial, courses);
        copy(&trial, courses);
        verify(&trial, courses);
    }
    LIST_EACH(struct course, course, courses) {
        const struct peer_path *path = course->path;
        if (!course->stopped && path->result.mismatches.count && !path->staged.outcome)
            stage_through_host(&trial, course);
        give(&trial, course, course->from, PEER_DETACH, 0);
    }
    LIST_EACH(struct course, course, courses)
        json_decref(collect(course, course->from));
}
