#include "analysis/saved/attempts.h"

#include "analysis/engine/likeness.h"
#include "analysis/saved/reruns.h"
#include "analysis/saved/run_log.h"
#include "base/text.h"
#include "model/terms.h"

static bool completed(const struct attempt *attempt, enum check_id check)
{
    const struct result *results = attempt->gpu ? attempt->gpu->checks : attempt->node->checks;
    return outcome_completed(attempt->outcome) ||
           text_equal(results[check].reason, REASON_JOB_BROKEN_UP);
}

/*
 * Whether it passed with figures that can be compared with those of other jobs, as the other's
 * cannot. Such a comparison leaves no event, so only a figure in view can fail it.
 */
static bool says_more(const struct attempt *attempt, const struct attempt *other,
                      enum check_id check)
{
    if (!attempt->gpu || !other->gpu || check == CHECK_STATE || attempt->outcome != OUTCOME_PASSED)
        return false;
    if (other->gpu->inventory.mps_client != attempt->gpu->inventory.mps_client)
        return other->gpu->inventory.mps_client;
    return check == CHECK_HOST_BANDWIDTH && gpu_is_remote(other->node, other->gpu) &&
           !gpu_is_remote(attempt->node, attempt->gpu);
}

/*
 * A rerun that clears a fault is always shown in its place. And a check that was not run stays in
 * view, as a gap, until a run that asked as much completes it.
 */
static bool outranks(const struct attempt *a, const struct attempt *b, enum check_id check)
{
    double demand = run_demand(a->run, check), other = run_demand(b->run, check);
    if (demand != other)
        return demand > other;
    if (completed(a, check) != completed(b, check))
        return completed(a, check);
    if (says_more(a, b, check) || says_more(b, a, check))
        return says_more(a, b, check);
    return a->run != b->run ? a->run > b->run : !node_is_merged(a->node);
}

void attempt_consider(struct attempt *best, const struct history *log, struct node *node,
                      struct gpu *gpu, enum check_id check)
{
    const struct result *result = &(gpu ? gpu->checks : node->checks)[check];
    struct attempt attempt = {node, gpu, NULL, node_check_outcome(node, gpu, check)};
    /* The state of a node is that of its ports, and has no result of its own. */
    if (!gpu && check == CHECK_STATE && (node->links.ports.count || node->finished))
        attempt.outcome = OUTCOME_PASSED;
    if (attempt.outcome == OUTCOME_NONE)
        return;
    attempt.run = run_log_origin(log, node, result);
    if (attempt.run && (!best->run || outranks(&attempt, best, check)))
        *best = attempt;
}

void attempt_show(const struct attempt *attempt, enum check_id check, struct result *to)
{
    if (!attempt->run) {
        schema_release(&result_schema, to);
        return;
    }
    const struct result *results = attempt->gpu ? attempt->gpu->checks : attempt->node->checks;
    schema_replace(&result_schema, &results[check], to);
    if (attempt->outcome == OUTCOME_NOT_RUN && to->outcome != OUTCOME_PASSED)
        to->outcome = OUTCOME_NOT_RUN;
    to->started = attempt->run->started;
    to->runs = to->failed_runs = 0;
}
