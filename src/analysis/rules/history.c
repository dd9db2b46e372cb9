/* What merged runs add: counts of failed runs, and GPUs that were replaced or removed. */

#include <stdlib.h>

#include "analysis/rules/rules.h"
#include "base/text.h"
#include "model/shelved.h"

static bool already_named(const struct verdict *verdict, const struct node *node,
                          pci_address bus_id)
{
    LIST_EACH(struct finding *, each, verdict_on(verdict, node)->all) {
        const struct finding *finding = *each;
        bool about_slot = finding->cause == CAUSE_GPU_REPLACED ||
                          finding->cause == CAUSE_GPU_LOST || finding->cause == CAUSE_GPU_MISSING;
        if (about_slot && finding->on.bus_id == bus_id)
            return true;
    }
    return false;
}

static void name_removed_gpu(struct verdict *verdict, const struct node *node,
                             const struct past_gpu *past, const char *when)
{
    const char *uuid = text_or(past->uuid, "another GPU");
    if (already_named(verdict, node, past->bus_id))
        return;
    const struct gpu *gpu = node_granted_gpu(node, past->bus_id);
    if (gpu) {
        verdict_add(verdict, CAUSE_GPU_REPLACED, node, gpu, "%s this slot held %s; now %s.", when,
                    uuid, text_or(gpu->parent_uuid, text_or(gpu->uuid, "another")));
        return;
    }
    /* gpu_count.c has already compared the node with a stated count, or with like nodes. */
    struct finding *counted = verdict_find(verdict, CAUSE_GPU_MISSING, node, NULL);
    if (node->settings.expect_gpus || fact_known(node_contract(node)->gpus) ||
        (counted && !counted->on.bus_id))
        return;
    verdict_add(verdict, CAUSE_GPU_MISSING, node, NULL, "%s this slot held %s; now it is empty.",
                when, uuid)
        ->on.bus_id = past->bus_id;
}

/* New MIG slices have new UUIDs, but the card is the same, and so is its fault. */
static void require_rerun_after_mig_change(struct verdict *verdict, const struct node *node,
                                           const struct gpu *gpu)
{
    LIST_EACH(const struct shelved, shelved, node->history.shelved) {
        const struct gpu *then = &shelved->gpu;
        if (shelved->fails && then->uuid && !node_find_gpu(node, then->uuid) &&
            text_equal(text_or(then->parent_uuid, then->uuid),
                       text_or(gpu->parent_uuid, gpu->uuid))) {
            verdict_add_gap(verdict, node, gpu,
                            "%s failed under another MIG layout; run it as long on the whole card",
                            check_name(shelved->check));
            return;
        }
    }
}

static void name_removed_gpus(struct verdict *verdict, const struct node *node)
{
    LIST_EACH(const struct gpu, gpu, node->gpus)
        require_rerun_after_mig_change(verdict, node, gpu);
    LIST_EACH(const struct past_gpu, past, node->history.baseline_only)
        name_removed_gpu(verdict, node, past, "In the baseline");
    LIST_EACH(const struct past_gpu, past, node->history.departed)
        name_removed_gpu(verdict, node, past, "In an earlier run");
}

static bool is_about(const struct finding *finding, const struct result *result,
                     enum check_id check)
{
    if (finding->severity < SEVERITY_WARN)
        return false;
    if (finding->checks & CHECK_BIT(check))
        return true;
    return finding->severity == SEVERITY_FAIL && result->outcome == OUTCOME_FAILED;
}

/* The finding that reports this check: one on this GPU, or else one on the whole node. */
static struct finding *finding_for_check(const struct verdict *verdict, const struct node *node,
                                         const struct gpu *gpu, enum check_id check)
{
    const struct result *result = &(gpu ? gpu->checks : node->checks)[check];
    struct finding *found = NULL;
    LIST_EACH(struct finding *, each, verdict_on(verdict, node)->all) {
        struct finding *finding = *each;
        if (finding->on.gpu == gpu && is_about(finding, result, check))
            return finding;
        bool covers =
            gpu && !finding->on.gpu && !finding->on.nic && is_about(finding, result, check);
        /* A slow figure gets no finding of its own where another finding explains it. */
        bool explains = gpu && finding->on.gpu == gpu && finding->severity == SEVERITY_FAIL;
        found = covers || explains ? finding : found;
    }
    return found;
}

static void count_runs_of(struct verdict *verdict, const struct node *node, const struct gpu *gpu)
{
    char *cleared = NULL;
    const struct finding *last_extended = NULL;
    for (int check = 0; check < CHECK_COUNT; check++) {
        const struct result *result = &(gpu ? gpu->checks : node->checks)[check];
        if (result->failed_runs < 1 || result->runs < 2)
            continue;
        struct finding *finding = finding_for_check(verdict, node, gpu, check);
        bool own = finding && finding->on.gpu == gpu && is_about(finding, result, check);
        if (own && finding != last_extended)
            text_append(&finding->evidence, " ", "The %s check failed %d of %d runs.",
                        check_name(check), result->failed_runs, result->runs);
        else if (!finding && result->outcome != OUTCOME_FAILED)
            text_append(&cleared, "; ", "%s failed %d of %d runs", check_name(check),
                        result->failed_runs, result->runs);
        last_extended = own ? finding : last_extended;
    }
    if (cleared)
        verdict_add(verdict, CAUSE_FAILED_EARLIER, node, gpu, "Passes now, but %s.", cleared);
    free(cleared);
}

void rules_history(struct verdict *verdict)
{
    LIST_EACH(const struct node, node, verdict->record->nodes) {
        LIST_EACH(const struct gpu, gpu, node->gpus)
            count_runs_of(verdict, node, gpu);
        count_runs_of(verdict, node, NULL);
        name_removed_gpus(verdict, node);
    }
}
