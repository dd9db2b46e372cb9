/* Merges a machine's own checks, its ports and its paths. */
#include <stdlib.h>

#include "analysis/saved/check_data.h"
#include "analysis/saved/merge.h"
#include "base/string_map.h"
#include "base/text.h"

static bool completed(const struct result *result)
{
    return result->outcome == OUTCOME_PASSED || result->outcome == OUTCOME_FAILED;
}

/* Copies between two GPUs are the same work at any level, so the latest completed one is kept. */
static void merge_peers(const struct machine *machine, struct node *merged)
{
    struct string_map positions = {0};
    LIST_EACH(const struct node, run, machine->runs)
        LIST_EACH(const struct peer_path, path, run->links.peers) {
            if (!node_find_gpu(merged, path->from) || !node_find_gpu(merged, path->to))
                continue;
            char *key = xasprintf("%s %s", text_or(path->from, ""), text_or(path->to, ""));
            size_t position = string_map_intern(&positions, key);
            struct peer_path *kept = position < merged->links.peers.count
                                         ? &merged->links.peers.at[position]
                                         : LIST_ADD(merged->links.peers);
            struct past_run origin = result_origin(run, &path->result);
            if (!completed(&kept->result) ||
                (completed(&path->result) && origin.started >= kept->result.started)) {
                copy_over(&peer_path_schema, path, kept);
                kept->result.started = origin.started;
            }
            free(key);
        }
    string_map_release(&positions);
}

static enum check_id check_of(const struct node_path *path)
{
    return path->nic ? CHECK_NIC : CHECK_NETWORK;
}

static bool same_route(const struct node_path *a, const struct node_path *b)
{
    return text_equal(a->peer, b->peer) && text_equal(a->nic, b->nic);
}

static bool measured(const struct node *run, const struct node_path *path)
{
    LIST_EACH(const struct node_path, other, run->links.paths)
        if (same_route(other, path) && completed(&other->result))
            return true;
    return false;
}

/* Whether this end has since run the check as fully; if `again` is given, over that very path. */
static bool was_rerun(const struct run_verdicts *verdicts, const struct node *end,
                      const struct past_run *origin, enum check_id check,
                      const struct node_path *again)
{
    const struct machine *machine = run_machine(verdicts, end);
    LIST_EACH(const struct node, run, machine->runs) {
        struct past_run later = result_origin(run, &run->checks[check]);
        if (run != end && completed(&run->checks[check]) && later.started > origin->started &&
            rerun_covers(&later, origin, check) && (!again || measured(run, again)))
            return true;
    }
    return false;
}

enum path_role {
    PATH_ORDINARY, /* it is kept if its run's result is the one shown */
    PATH_EVIDENCE, /* it shows an open fault, and is kept even if this end was rerun */
    PATH_CLEARED,  /* it was evidence, and the part at fault has been rerun */
};

static enum path_role role_of(const struct run_verdicts *verdicts, const struct node *run,
                              const struct node_path *path)
{
    enum check_id check = check_of(path);
    struct past_run origin = result_origin(run, &path->result);
    const struct node *ends[] = {run, run_partner(verdicts, run, path)};
    enum path_role role = PATH_ORDINARY;
    for (size_t i = 0; i < COUNT_OF(ends) && role != PATH_EVIDENCE; i++)
        if (ends[i] && run_blamed_for_traffic(verdicts, ends[i], check))
            role =
                was_rerun(verdicts, ends[i], &origin, check, NULL) ? PATH_CLEARED : PATH_EVIDENCE;
    if (role == PATH_ORDINARY && ends[1] && run_link_blamed(verdicts, run, ends[1]))
        role = was_rerun(verdicts, run, &origin, check, path) ? PATH_CLEARED : PATH_EVIDENCE;
    return role;
}

static bool worse(const struct node_path *a, const struct node_path *b)
{
    if (a->result.outcome != b->result.outcome)
        return a->result.outcome == OUTCOME_FAILED;
    return fact_or(a->gb_s, 0) < fact_or(b->gb_s, 0);
}

static void keep_path(struct node *merged, const struct node *run, const struct node_path *path)
{
    double started = result_origin(run, &path->result).started;
    struct node_path *kept = NULL;
    LIST_EACH(struct node_path, known, merged->links.paths)
        if (known->result.started != started && same_route(known, path))
            kept = known;
    if (kept && !worse(path, kept))
        return;
    kept = kept ? kept : LIST_ADD(merged->links.paths);
    copy_over(&node_path_schema, path, kept);
    kept->result.started = started;
}

/*
 * Whether the partner was found at fault in a later run. This older, good path would then clear it.
 */
static bool partner_went_bad(const struct run_verdicts *verdicts, const struct node *run,
                             const struct node_path *path)
{
    const struct node *partner = run_partner(verdicts, run, path);
    const struct machine *machine = partner ? run_machine(verdicts, partner) : NULL;
    for (size_t i = 0; machine && i < machine->runs.count; i++)
        if (&machine->runs.at[i] > partner &&
            run_blamed_for_traffic(verdicts, &machine->runs.at[i], check_of(path)))
            return true;
    return false;
}

static void merge_paths(const struct run_verdicts *verdicts, const struct machine *machine,
                        const struct node *shown_run, enum check_id check, struct node *merged)
{
    bool failure_cleared = false, failure_kept = false;
    LIST_EACH(const struct node, run, machine->runs)
        LIST_EACH(const struct node_path, path, run->links.paths) {
            if (check_of(path) != check)
                continue;
            enum path_role role = role_of(verdicts, run, path);
            bool keep = role == PATH_EVIDENCE || (role == PATH_ORDINARY && run == shown_run &&
                                                  !partner_went_bad(verdicts, run, path));
            if (keep)
                keep_path(merged, run, path);
            if (path->result.outcome == OUTCOME_FAILED) {
                failure_kept |= keep;
                failure_cleared |= role == PATH_CLEARED && run == shown_run;
            }
        }
    struct result *result = &merged->checks[check];
    if (failure_cleared && !failure_kept && result->outcome == OUTCOME_FAILED) {
        result_skip(result, OUTCOME_NOT_RUN, "its partner was at fault; run it again");
        result->failed_runs = 0;
    }
}

void merge_links(const struct run_verdicts *verdicts, const struct machine *machine,
                 struct node *merged)
{
    part_list parts = {0};
    LIST_EACH(const struct node, run, machine->runs) {
        LIST_ADD(parts)->run = run;
        LIST_EACH(const struct shelved, shelved, run->history.shelved)
            if (!shelved->gpu.uuid)
                *LIST_ADD(parts) = (struct part_in_run){.run = run, .shelved = shelved};
    }
    for (int check = 0; check < CHECK_COUNT; check++) {
        struct merged_check check_result = reruns_merge(verdicts, parts.at, parts.count, check);
        schema_release(&result_schema, &merged->checks[check]);
        merged->checks[check] = check_result.result;
        if (check_result.from.run)
            check_data_copy_links(links_of_part(check_result.from), check, &merged->links);
        shelve_hidden_attempts(&check_result, check, merged);
        free(check_result.open.at);
        if (check == CHECK_NETWORK || check == CHECK_NIC)
            merge_paths(verdicts, machine, check_result.from.run, check, merged);
    }
    free(parts.at);
    merge_peers(machine, merged);
}
