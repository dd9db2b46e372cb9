#include "analysis/rules/history.h"

#include <stdlib.h>

#include "analysis/rules/gpu_metrics.h"
#include "analysis/rules/rules.h"
#include "base/text.h"
#include "model/shelved.h"

enum check_id history_check_of(const struct finding *finding)
{
    switch (finding->cause) {
    case CAUSE_GPU_LOST:
    case CAUSE_RESET_REQUIRED:
    case CAUSE_ECC_ERRORS:
    case CAUSE_ROW_REMAP:
    case CAUSE_XID:
    case CAUSE_PCIE_DEGRADED:
    case CAUSE_THROTTLED:
    case CAUSE_NVLINK_DOWN:
    case CAUSE_NIC_DOWN:
    case CAUSE_POWER_LIMIT_LOW: /* it explains that run's figures */
        return CHECK_STATE;
    case CAUSE_PEER_CORRUPT:
    case CAUSE_PEER_SLOW:
        return CHECK_PEER;
    case CAUSE_NETWORK_SLOW:
    case CAUSE_NETWORK_CORRUPT:
    case CAUSE_NETWORK_ON_TCP:
        return finding->nic && finding->node->settings.wanted[CHECK_NIC] ? CHECK_NIC
                                                                         : CHECK_NETWORK;
    case CAUSE_COLLECTIVE_FAILED:
        return CHECK_NCCL;
    case CAUSE_GPUDIRECT_OFF:
    case CAUSE_MPI_NOT_GPU_AWARE:
        return CHECK_MPI_GPU;
    default:
        return CHECK_COUNT;
    }
}

enum severity history_severity_of(const struct verdict *verdict, const struct node *node,
                                  const struct gpu *gpu, enum check_id check)
{
    const struct node_findings *here = verdict_on(verdict, node);
    enum severity gravest = SEVERITY_NONE;
    /* Not from the findings: one of them covers several checks, or was held back. */
    LIST_EACH(const struct slow_figure, slow, here->slow)
        if (slow->gpu == gpu && metric_infos[slow->metric].check == check &&
            slow->severity > gravest)
            gravest = slow->severity;
    LIST_EACH(struct finding *, each, here->all) {
        const struct finding *finding = *each;
        bool at_it =
            gpu ? !finding->nic && finding->bus_id == gpu->bus_id : finding->nic || !finding->gpu;
        if (at_it && finding->severity >= SEVERITY_WARN && finding->severity > gravest &&
            history_check_of(finding) == check)
            gravest = finding->severity;
    }
    return gravest;
}

static bool already_named(const struct verdict *verdict, const struct node *node,
                          pci_address bus_id)
{
    LIST_EACH(struct finding *, each, verdict_on(verdict, node)->all) {
        const struct finding *finding = *each;
        bool about_slot = finding->cause == CAUSE_GPU_REPLACED ||
                          finding->cause == CAUSE_GPU_LOST || finding->cause == CAUSE_GPU_MISSING;
        if (about_slot && finding->bus_id == bus_id)
            return true;
    }
    return false;
}

static void name_departure(struct verdict *verdict, const struct node *node,
                           const struct past_gpu *past, const char *when)
{
    const char *uuid = text_or(past->uuid, "another GPU");
    if (already_named(verdict, node, past->bus_id))
        return;
    LIST_EACH(const struct gpu, gpu, node->gpus)
        if (gpu->bus_id == past->bus_id) {
            verdict_add(verdict, CAUSE_GPU_REPLACED, node, gpu, "%s this slot held %s; now %s.",
                        when, uuid, text_or(gpu->parent_uuid, text_or(gpu->uuid, "another")));
            return;
        }
    /* A count that was stated, or found from like nodes, has already been held against the node. */
    struct finding *counted = verdict_find(verdict, CAUSE_GPU_MISSING, node, NULL);
    if (node->settings.expect_gpus || fact_known(node->contract.gpus) ||
        (counted && !counted->bus_id))
        return;
    verdict_add(verdict, CAUSE_GPU_MISSING, node, NULL, "%s this slot held %s; now it is empty.",
                when, uuid)
        ->bus_id = past->bus_id;
}

/* Cutting a card into other MIG slices gives it new UUIDs, and repairs nothing. */
static void hold_recut_card(struct verdict *verdict, const struct node *node, const struct gpu *gpu)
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

static void name_departures(struct verdict *verdict, const struct node *node)
{
    LIST_EACH(const struct gpu, gpu, node->gpus)
        hold_recut_card(verdict, node, gpu);
    LIST_EACH(const struct past_gpu, past, node->history.baseline_only)
        name_departure(verdict, node, past, "In the baseline");
    LIST_EACH(const struct past_gpu, past, node->history.departed)
        name_departure(verdict, node, past, "In an earlier run");
}

static bool is_about(const struct finding *finding, const struct result *result,
                     enum check_id check)
{
    if (finding->severity < SEVERITY_WARN)
        return false;
    if (history_check_of(finding) == check)
        return true;
    for (int metric = 0; finding->gpu && metric < METRIC_COUNT; metric++)
        if (metric_infos[metric].check == check && speed_cause(metric) == finding->cause)
            return true;
    return finding->severity == SEVERITY_FAIL && result->outcome == OUTCOME_FAILED;
}

/* The finding on this very GPU, or else on the whole node, that reports the check. */
static struct finding *reporter(const struct verdict *verdict, const struct node *node,
                                const struct gpu *gpu, enum check_id check)
{
    const struct result *result = &(gpu ? gpu->checks : node->checks)[check];
    struct finding *found = NULL;
    LIST_EACH(struct finding *, each, verdict_on(verdict, node)->all) {
        struct finding *finding = *each;
        if (finding->gpu == gpu && is_about(finding, result, check))
            return finding;
        bool covers = gpu && !finding->gpu && !finding->nic && is_about(finding, result, check);
        /* A slow figure may be held back for its cause. */
        bool explains = gpu && finding->gpu == gpu && finding->severity == SEVERITY_FAIL;
        found = covers || explains ? finding : found;
    }
    return found;
}

static void count_runs_of(struct verdict *verdict, const struct node *node, const struct gpu *gpu)
{
    char *cleared = NULL;
    const struct finding *last_told = NULL;
    for (int check = 0; check < CHECK_COUNT; check++) {
        const struct result *result = &(gpu ? gpu->checks : node->checks)[check];
        if (result->failed_runs < 1 || result->runs < 2)
            continue;
        struct finding *finding = reporter(verdict, node, gpu, check);
        bool own = finding && finding->gpu == gpu && is_about(finding, result, check);
        if (own && finding != last_told)
            text_append(&finding->evidence, " ", "The %s check failed %d of %d runs.",
                        check_name(check), result->failed_runs, result->runs);
        else if (!finding && result->outcome != OUTCOME_FAILED)
            text_append(&cleared, "; ", "%s failed %d of %d runs", check_name(check),
                        result->failed_runs, result->runs);
        last_told = own ? finding : last_told;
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
        name_departures(verdict, node);
    }
}
