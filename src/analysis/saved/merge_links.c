#include <stdlib.h>

#include "analysis/saved/belongings.h"
#include "analysis/saved/merge_parts.h"
#include "base/text.h"

static bool completed(const struct result *result)
{
    return result->outcome == OUTCOME_PASSED || result->outcome == OUTCOME_FAILED;
}

/* Copies between two GPUs are fixed work, so the latest that was completed stands. */
static void merge_peers(const struct machine *machine, struct node *merged)
{
    json_t *places = json_object();
    for (const struct node *run = machine->runs; run < machine->runs + machine->count; run++)
        LIST_EACH(const struct peer_path, path, run->links.peers) {
            if (!node_find_gpu(merged, path->from) || !node_find_gpu(merged, path->to))
                continue;
            char *key = xasprintf("%s %s", text_or(path->from, ""), text_or(path->to, ""));
            const json_t *place = json_object_get(places, key);
            if (!place)
                json_object_set_new_nocheck(places, key,
                                            json_integer((json_int_t)merged->links.peers.count));
            struct peer_path *kept = place ? &merged->links.peers.at[json_integer_value(place)]
                                           : LIST_ADD(merged->links.peers);
            struct past_run origin = attempts_origin(run, &path->result);
            if (!completed(&kept->result) ||
                (completed(&path->result) && origin.started >= kept->result.started)) {
                merge_replace(&peer_path_schema, path, kept);
                kept->result.started = origin.started;
            }
            free(key);
        }
    json_decref(places);
}

static enum check_id check_of(const struct node_path *path)
{
    return path->nic ? CHECK_NIC : CHECK_NETWORK;
}

static bool same_way(const struct node_path *a, const struct node_path *b)
{
    return text_equal(a->peer, b->peer) && text_equal(a->nic, b->nic);
}

static bool measured(const struct node *run, const struct node_path *path)
{
    LIST_EACH(const struct node_path, other, run->links.paths)
        if (same_way(other, path) && completed(&other->result))
            return true;
    return false;
}

/* Whether this end has since run the check as fully; if `again` is given, over that very path. */
static bool was_rerun(const struct hindsight *hindsight, const struct node *end,
                      const struct past_run *origin, enum check_id check,
                      const struct node_path *again)
{
    const struct machine *machine = hindsight_machine(hindsight, end);
    for (const struct node *run = machine->runs; run < machine->runs + machine->count; run++) {
        struct past_run later = attempts_origin(run, &run->checks[check]);
        if (run != end && completed(&run->checks[check]) && later.started > origin->started &&
            attempts_cover(&later, origin, check) && (!again || measured(run, again)))
            return true;
    }
    return false;
}

enum fate {
    FATE_ORDINARY, /* it goes with its run's result */
    FATE_EVIDENCE, /* of a fault that stands, even if this end has been rerun with other partners */
    FATE_CLEARED,  /* it was evidence, and the part at fault has been rerun */
};

static enum fate fate_of(const struct hindsight *hindsight, const struct node *run,
                         const struct node_path *path)
{
    enum check_id check = check_of(path);
    struct past_run origin = attempts_origin(run, &path->result);
    const struct node *ends[] = {run, hindsight_partner(hindsight, run, path)};
    enum fate fate = FATE_ORDINARY;
    for (size_t i = 0; i < COUNT_OF(ends) && fate != FATE_EVIDENCE; i++)
        if (ends[i] && hindsight_blames(hindsight, ends[i], check))
            fate =
                was_rerun(hindsight, ends[i], &origin, check, NULL) ? FATE_CLEARED : FATE_EVIDENCE;
    if (fate == FATE_ORDINARY && ends[1] && hindsight_blames_link(hindsight, run, ends[1]))
        fate = was_rerun(hindsight, run, &origin, check, path) ? FATE_CLEARED : FATE_EVIDENCE;
    return fate;
}

static bool worse(const struct node_path *a, const struct node_path *b)
{
    if (a->result.outcome != b->result.outcome)
        return a->result.outcome == OUTCOME_FAILED;
    return fact_or(a->gb_s, 0) < fact_or(b->gb_s, 0);
}

static void keep_path(struct node *merged, const struct node *run, const struct node_path *path)
{
    double started = attempts_origin(run, &path->result).started;
    struct node_path *kept = NULL;
    LIST_EACH(struct node_path, known, merged->links.paths)
        if (known->result.started != started && same_way(known, path))
            kept = known;
    if (kept && !worse(path, kept))
        return;
    kept = kept ? kept : LIST_ADD(merged->links.paths);
    merge_replace(&node_path_schema, path, kept);
    kept->result.started = started;
}

/* A good figure from before would make a node that has since gone bad look slow with only some. */
static bool partner_went_bad(const struct hindsight *hindsight, const struct node *run,
                             const struct node_path *path)
{
    const struct node *partner = hindsight_partner(hindsight, run, path);
    const struct machine *machine = partner ? hindsight_machine(hindsight, partner) : NULL;
    for (size_t i = 0; machine && i < machine->count; i++)
        if (&machine->runs[i] > partner &&
            hindsight_blames(hindsight, &machine->runs[i], check_of(path)))
            return true;
    return false;
}

static void merge_paths(const struct hindsight *hindsight, const struct machine *machine,
                        const struct node *standing, enum check_id check, struct node *merged)
{
    bool failure_cleared = false, failure_kept = false;
    for (const struct node *run = machine->runs; run < machine->runs + machine->count; run++)
        LIST_EACH(const struct node_path, path, run->links.paths) {
            if (check_of(path) != check)
                continue;
            enum fate fate = fate_of(hindsight, run, path);
            bool keep = fate == FATE_EVIDENCE || (fate == FATE_ORDINARY && run == standing &&
                                                  !partner_went_bad(hindsight, run, path));
            if (keep)
                keep_path(merged, run, path);
            if (path->result.outcome == OUTCOME_FAILED) {
                failure_kept |= keep;
                failure_cleared |= fate == FATE_CLEARED && run == standing;
            }
        }
    struct result *result = &merged->checks[check];
    if (failure_cleared && !failure_kept && result->outcome == OUTCOME_FAILED) {
        result_skip(result, OUTCOME_NOT_RUN, "its partner was at fault; run it again");
        result->failed_runs = 0;
    }
}

void merge_links(const struct hindsight *hindsight, const struct machine *machine,
                 struct node *merged)
{
    sighting_list sightings = {0};
    for (const struct node *run = machine->runs; run < machine->runs + machine->count; run++) {
        LIST_ADD(sightings)->run = run;
        LIST_EACH(const struct shelved, shelved, run->history.shelved)
            if (!shelved->gpu.uuid)
                *LIST_ADD(sightings) = (struct sighting){.run = run, .shelved = shelved};
    }
    for (int check = 0; check < CHECK_COUNT; check++) {
        struct standing standing = attempts_settle(hindsight, sightings.at, sightings.count, check);
        schema_release(&result_schema, &merged->checks[check]);
        merged->checks[check] = standing.result;
        if (standing.from.run)
            belongings_of_node(belongings_links(standing.from), check, &merged->links);
        belongings_shelve_hidden(&standing, check, merged);
        free(standing.open.at);
        if (check == CHECK_NETWORK || check == CHECK_NIC)
            merge_paths(hindsight, machine, standing.from.run, check, merged);
    }
    free(sightings.at);
    merge_peers(machine, merged);
}
