/* Decides which attempts at a check a rerun has cleared, and which result is shown. */
#include "analysis/saved/reruns.h"

#include <stdlib.h>

/* A rerun with this share of the memory counts as having swept the same. */
static const double SAME_SWEEP = 0.95;

struct past_run result_origin(const struct node *run, const struct result *result)
{
    double started = result->started ? result->started : run->started;
    LIST_EACH(const struct past_run, past, run->history.runs)
        if (past->started == started)
            return *past;
    return (struct past_run){
        .started = started, .seconds = run->seconds, .settings = run->settings};
}

static bool asks_for_all(const struct settings *later, const struct settings *earlier)
{
    for (int check = 0; check < CHECK_COUNT; check++)
        if (earlier->wanted[check] && !later->wanted[check] &&
            check_infos[check].level != LEVEL_ON_REQUEST)
            return false;
    return true;
}

/* A GPU's state is monitored under load, so a rerun must apply as much load. */
static bool monitors_as_long(const struct past_run *later, const struct past_run *earlier)
{
    if (earlier->passive)
        return later->finished;
    if (later->passive || !later->finished || later->settings.burn_s < earlier->settings.burn_s)
        return false;
    return earlier->settings.burn_s > 0 || later->settings.burn_s >= earlier->seconds + 1 ||
           asks_for_all(&later->settings, &earlier->settings);
}

bool rerun_covers(const struct past_run *later, const struct past_run *earlier, enum check_id check)
{
    const struct settings *now = &later->settings, *then = &earlier->settings;
    if (now->memory_limit_bytes > 0 && then->memory_limit_bytes == 0)
        return false;
    switch (check) {
    case CHECK_STATE:
        return monitors_as_long(later, earlier);
    case CHECK_BURN:
        return now->burn_s >= then->burn_s;
    case CHECK_GEMM:
    case CHECK_NETWORK:
        return now->level == LEVEL_DEEP || then->level != LEVEL_DEEP;
    case CHECK_NCCL:
    case CHECK_MPI_GPU:
        return later->multi_node || !earlier->multi_node;
    default:
        return true;
    }
}

static bool completed(const struct attempt *attempt)
{
    return attempt->outcome == OUTCOME_PASSED || attempt->outcome == OUTCOME_FAILED;
}

static bool covers(const struct attempt *a, const struct attempt *b, enum check_id check)
{
    if (check == CHECK_MEMORY_SWEEP && a->from.gpu && b->from.gpu &&
        fact_or(a->from.gpu->coverage.swept_bytes, 0) <
            SAME_SWEEP * fact_or(b->from.gpu->coverage.swept_bytes, 0))
        return false;
    return rerun_covers(&a->origin, &b->origin, check);
}

/* Whether `other` makes a rerun of `attempt` needless. Both are in one array, oldest first. */
static bool clears(const struct attempt *other, const struct attempt *attempt, enum check_id check)
{
    bool later = other > attempt;
    if (attempt->severity)
        return later && other->outcome == OUTCOME_PASSED && covers(other, attempt, check);
    /* An attempt that was not run is cleared by one that completed, even an earlier one. */
    if (completed(other))
        return covers(other, attempt, check);
    /*
     * A later "not applicable" clears it too, unless that was said of a check between nodes by a
     * node that ran alone.
     */
    return later && other->outcome != OUTCOME_NOT_RUN &&
           (check_infos[check].subject == SUBJECT_GPU || other->origin.multi_node ||
            !attempt->origin.multi_node);
}

/* 0 if the attempt needs no rerun; otherwise higher the graver it is. */
static int open_rank(const struct attempt *attempt, const struct attempt *first,
                     const struct attempt *end, enum check_id check)
{
    if (!attempt->severity && attempt->outcome != OUTCOME_NOT_RUN)
        return 0;
    for (const struct attempt *other = end; other-- > first;)
        if (other != attempt && clears(other, attempt, check))
            return 0;
    if (!attempt->severity)
        return 1;
    /* Wrong data says more than a later run that could not even start. */
    return 1 + (int)attempt->severity + (attempt->result->mismatches.count > 0);
}

/* Whether to show `later` instead of `earlier`, when both have the same open_rank(). */
static bool displaces(const struct attempt *later, const struct attempt *earlier, bool open,
                      enum check_id check)
{
    if (!open && (earlier->severity || earlier->outcome == OUTCOME_NOT_RUN))
        return true;
    if (!open && (later->outcome == OUTCOME_NOT_RUN || !completed(earlier) != !completed(later)))
        return completed(later);
    /* Show the latest state of a healthy GPU, but prefer one that was read under load. */
    if (!open && check == CHECK_STATE)
        return !later->origin.passive || earlier->origin.passive;
    return covers(later, earlier, check) || !covers(earlier, later, check);
}

/*
 * Whether a later open attempt is at least as grave and asked at least as much. Any rerun that
 * clears that one clears this one too, so this one need not be kept.
 */
static bool is_redundant(const struct attempt *attempt, const struct attempt *first,
                         const struct attempt *end, enum check_id check)
{
    for (const struct attempt *later = attempt + 1; later < end; later++)
        if (later->severity >= attempt->severity && covers(later, attempt, check) &&
            open_rank(later, first, end, check) >= open_rank(attempt, first, end, check))
            return true;
    return false;
}

/* The attempt to show. */
static const struct attempt *choose(const struct attempt *first, const struct attempt *end,
                                    enum check_id check)
{
    const struct attempt *chosen = first;
    int gravest = open_rank(first, first, end, check);
    for (const struct attempt *attempt = first + 1; attempt < end; attempt++) {
        int own = open_rank(attempt, first, end, check);
        bool cleared = !own && attempt->severity;
        if (own > gravest ||
            (own == gravest && !cleared && displaces(attempt, chosen, own > 0, check))) {
            chosen = attempt;
            gravest = own;
        }
    }
    return chosen;
}

static int compare_attempts(const void *left, const void *right)
{
    const struct attempt *a = left, *b = right;
    if (a->origin.started != b->origin.started)
        return a->origin.started < b->origin.started ? -1 : 1;
    return (a->from.run > b->from.run) - (a->from.run < b->from.run);
}

static enum outcome outcome_of(struct part_in_run from, const struct result *result,
                               enum check_id check)
{
    /* The state of a node is that of its ports, and has no result of its own. */
    if (!from.gpu && check == CHECK_STATE && result->outcome == OUTCOME_NONE)
        return from.run->links.ports.count || from.run->finished ? OUTCOME_PASSED : OUTCOME_NONE;
    return node_check_outcome(from.run, from.gpu, check);
}

static void count_runs(struct result *total, const struct attempt *first, const struct attempt *end)
{
    enum {
        COUNT_LIMIT = 1 << 29
    };
    unsigned runs = 0, failed = 0;
    for (const struct attempt *attempt = first; attempt < end; attempt++) {
        const struct result *result = attempt->result;
        bool counted = result->runs > 0;
        if (attempt->from.shelved && !counted)
            continue; /* it is in the counts of the result that was shown instead */
        unsigned failed_here = counted ? result->failed_runs : 0;
        runs += counted ? result->runs : completed(attempt);
        failed += failed_here ? failed_here : attempt->severity == SEVERITY_FAIL;
    }
    total->runs = (int)(runs % COUNT_LIMIT);
    total->failed_runs = (int)(failed % COUNT_LIMIT);
}

static struct attempt attempt_of(const struct run_verdicts *verdicts, struct part_in_run from,
                                 enum check_id check)
{
    const struct shelved *shelved = from.shelved;
    struct attempt attempt = {.from = from};
    if (!shelved) {
        attempt.result = &(from.gpu ? from.gpu->checks : from.run->checks)[check];
        attempt.outcome = outcome_of(from, attempt.result, check);
        attempt.severity = run_check_severity(verdicts, from.run, from.gpu, check);
    } else {
        attempt.result = &shelved->result;
        attempt.outcome = shelved->check == check ? shelved->result.outcome : OUTCOME_NONE;
        attempt.severity = shelved->fails   ? SEVERITY_FAIL
                           : shelved->warns ? SEVERITY_WARN
                                            : SEVERITY_NONE;
    }
    attempt.origin = result_origin(from.run, attempt.result);
    return attempt;
}

struct merged_check reruns_merge(const struct run_verdicts *verdicts,
                                 const struct part_in_run *parts, size_t count, enum check_id check)
{
    struct attempt *first = xcalloc(count, sizeof *first), *end = first;
    for (const struct part_in_run *from = parts; from < parts + count; from++) {
        *end = attempt_of(verdicts, *from, check);
        end += end->outcome != OUTCOME_NONE;
    }
    struct merged_check check_result = {0};
    if (end > first) {
        qsort(first, end - first, sizeof *first, compare_attempts);
        const struct attempt *chosen = choose(first, end, check);
        check_result.from = chosen->from;
        schema_copy(&result_schema, chosen->result, &check_result.result);
        if (chosen->outcome == OUTCOME_NOT_RUN)
            check_result.result.outcome = OUTCOME_NOT_RUN;
        check_result.result.started = chosen->origin.started;
        count_runs(&check_result.result, first, end);
        for (const struct attempt *attempt = first; attempt < end; attempt++)
            if (open_rank(attempt, first, end, check) && !is_redundant(attempt, first, end, check))
                *LIST_ADD(check_result.open) = *attempt;
    }
    free(first);
    return check_result;
}
