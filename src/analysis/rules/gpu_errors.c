/* Lost and hung GPUs, ECC errors, remapped rows and Xids. */

#include <math.h>
#include <stdlib.h>

#include "analysis/engine/cards.h"
#include "analysis/rules/rules.h"
#include "base/text.h"
#include "model/error_codes.h"
#include "model/xids.h"

/* Corrected errors fail a GPU if there are this many, and at least one a second. */
static const double STORM_ERRORS = 100;

static void judge_loss(struct verdict *verdict, const struct node *node, const struct gpu *gpu)
{
    const struct failure *failure = &gpu->checks[CHECK_STATE].failure;
    if (failure->kind == FAILURE_NONE) {
        /* The log may tell of a GPU that has since been brought back. */
        LIST_EACH(const struct xid, xid, gpu->state.xids)
            if (xid->code == XID_OFF_THE_BUS && !node->passive)
                verdict_add_on_card(verdict, CAUSE_GPU_LOST, node, gpu, "The driver lost the GPU.")
                    ->lasts = true;
        return;
    }
    enum cause_id cause = failure->kind == FAILURE_HANG                    ? CAUSE_GPU_HANG
                          : failure_class(failure) == ERROR_RESET_REQUIRED ? CAUSE_RESET_REQUIRED
                          : failure_was_imposed(failure)                   ? CAUSE_GPU_CRASH
                                                                           : CAUSE_GPU_LOST;
    char *seen = failure_describe(failure);
    struct finding *finding = verdict_add_on_card(verdict, cause, node, gpu, "%s.", seen);
    finding->checks = CHECK_BIT(CHECK_STATE);
    finding->lasts = cause == CAUSE_GPU_LOST;
    if (failure_was_imposed(failure))
        finding_set_imposed(finding);
    free(seen);
}

static void judge_remaps(struct verdict *verdict, const struct node *node, const struct gpu *gpu)
{
    const struct device_state *state = &gpu->state;
    if (fact_or(state->remap_failed, 0) >= 1) {
        struct finding *finding = verdict_add_on_card(
            verdict, CAUSE_ROW_REMAP, node, gpu, "A row remap has failed; %.0f rows are remapped.",
            fact_or(state->counters[COUNTER_REMAPPED_ROWS], 0));
        text_set(&finding->fix, "Take the GPU out of service and send this report to the vendor.");
    } else if (fact_or(state->remap_pending, 0) >= 1) {
        struct finding *finding = verdict_add_on_card(
            verdict, CAUSE_ROW_REMAP, node, gpu, "A %s is pending.",
            fact_known(state->counters[COUNTER_RETIRED_PAGES]) ? "page retirement" : "row remap");
        finding->severity = SEVERITY_WARN;
        text_set(&finding->fix, "When the GPU is idle, as root: nvidia-smi --gpu-reset");
    }
}

/* Unloading the driver resets the ordinary counter, so the lifetime counter is consulted too. */
static double grown(const struct device_state *state, enum counter_id id, enum counter_id lifetime)
{
    return fmax(fact_or(state->grown[id], 0), fact_or(state->grown[lifetime], 0));
}

static void judge_ecc(struct verdict *verdict, const struct node *node, const struct gpu *gpu)
{
    const struct device_state *state = &gpu->state;
    const char *when = node->passive ? "since the last health check" : "during the run";
    double since_reset = fact_or(state->counters[COUNTER_ECC_UNCORRECTED], 0);
    double uncorrected = grown(state, COUNTER_ECC_UNCORRECTED, COUNTER_LIFETIME_UNCORRECTED);
    double corrected = grown(state, COUNTER_ECC_CORRECTED, COUNTER_LIFETIME_CORRECTED);
    if (uncorrected > 0 || since_reset > 0) {
        double count = uncorrected > 0 ? uncorrected : since_reset;
        verdict_add_on_card(verdict, CAUSE_ECC_ERRORS, node, gpu,
                            "%.0f uncorrected ECC error%s %s.", count, count == 1 ? "" : "s",
                            uncorrected > 0 ? when : "since its last reset")
            ->lasts = true;
    } else if (corrected > 0) {
        struct finding *finding = verdict_add_on_card(verdict, CAUSE_ECC_ERRORS, node, gpu,
                                                      "%.0f corrected ECC error%s %s.", corrected,
                                                      corrected == 1 ? "" : "s", when);
        if (node->passive || corrected < fmax(STORM_ERRORS, gpu->checks[CHECK_STATE].seconds))
            finding->severity = SEVERITY_WARN;
    }
}

/* Corrected errors are part of a healthy card's life. */
static void note_ecc_history(struct verdict *verdict, const struct node *node,
                             const struct gpu *gpu)
{
    char *seen = NULL;
    for (int id = 0; id < COUNTER_COUNT; id++) {
        double count = fact_or(gpu->state.counters[id], 0);
        if (counter_infos[id].lifetime && id != COUNTER_LIFETIME_CORRECTED && count > 0 &&
            !fact_known(gpu->baseline.counters[id]))
            text_append(&seen, ", ", "%s: %.0f", counter_infos[id].label, count);
    }
    if (seen)
        verdict_add_on_card(verdict, CAUSE_ECC_HISTORY, node, gpu, "In its life it has counted %s.",
                            seen);
    free(seen);
}

static void judge_xids(struct verdict *verdict, const struct node *node, const struct gpu *gpu)
{
    char *seen = NULL;
    enum severity severity = SEVERITY_NONE;
    LIST_EACH(const struct xid, xid, gpu->state.xids) {
        const struct xid_kind *kind = xid_kind_of(xid->code);
        if (!kind)
            continue;
        text_append(&seen, " ", "Xid %d (%s)", xid->code, kind->meaning);
        if (xid->count > 1)
            text_append(&seen, ", ", "%d times", xid->count);
        text_append(&seen, "", "%s.", xid->from_log ? " in the kernel log" : "");
        severity = severity_graver(severity, kind->severity);
    }
    if (!seen)
        return;
    struct finding *finding = verdict_add_on_card(verdict, CAUSE_XID, node, gpu, "%s", seen);
    finding->severity = severity;
    finding->lasts = severity == SEVERITY_FAIL;
    free(seen);
}

static void judge_recovery(struct verdict *verdict, const struct node *node, const struct gpu *gpu)
{
    if (!gpu->state.recovery)
        return;
    struct finding *finding =
        verdict_add_on_card(verdict, CAUSE_RESET_REQUIRED, node, gpu, "The driver asks for a %s.",
                            recovery_name(gpu->state.recovery));
    if (gpu->state.recovery == RECOVERY_REBOOT)
        text_set(&finding->fix, "Drain the node and reboot it.");
}

/* A reading that gave an error may hide any fault. A VM without NVSwitch answers so for its links.
 */
static void require_readings_of(struct verdict *verdict, const struct node *node,
                                const struct gpu *gpu)
{
    const struct device_state *state = &gpu->state;
    const struct {
        const char *what;
        struct fact fact;
    } readings[] = {
        {"ECC errors", state->counters[COUNTER_ECC_UNCORRECTED]},
        {"ECC mode", state->ecc_enabled},
        {"row remaps", state->remap_failed},
        {"row remaps", state->remap_pending},
        {"power limit", state->power_limit_w},
        {"PCIe link", state->pcie.width},
        {"PCIe link", state->pcie.generation},
        {"NVLinks", state->on_nvswitch ? state->nvlinks_active : (struct fact){0}},
    };
    for (size_t i = 0; i < COUNT_OF(readings) && !card_unreadable(gpu); i++)
        if (readings[i].fact.kind == FACT_ERROR) {
            verdict_add_gap(verdict, node, gpu, "its %s could not be read (NVML error %d)",
                            readings[i].what, readings[i].fact.code);
            return;
        }
}

/* These often come together. Of equally grave ones, the first names the finding. */
static void judge_errors(struct verdict *verdict, const struct node *node, const struct gpu *gpu)
{
    judge_loss(verdict, node, gpu);
    judge_remaps(verdict, node, gpu);
    judge_ecc(verdict, node, gpu);
    judge_xids(verdict, node, gpu);
    judge_recovery(verdict, node, gpu);
    note_ecc_history(verdict, node, gpu);
    require_readings_of(verdict, node, gpu);
}

static bool hung(const struct gpu *gpu)
{
    return gpu->checks[CHECK_STATE].failure.kind == FAILURE_HANG;
}

/* One GPU can hold a lock that the whole driver needs. */
static void judge_hung_driver(struct verdict *verdict, const struct node *node)
{
    size_t cards = 0, stalled = 0;
    LIST_EACH(const struct gpu, gpu, node->gpus) {
        cards += card_begins(gpu, node->gpus.at);
        stalled += card_begins(gpu, node->gpus.at) && hung(gpu);
    }
    bool all = cards > 1 && stalled == cards;
    const struct failure *failure =
        all ? &node->gpus.at[0].checks[CHECK_STATE].failure : &node->system.nvml_failure;
    if (failure->kind != FAILURE_HANG)
        return;
    char *seen = failure_describe(failure);
    struct finding *finding = verdict_add(verdict, CAUSE_GPU_HANG, node, NULL,
                                          "NVML stalled for the whole node: %s.", seen);
    finding->checks = CHECK_BIT(CHECK_STATE);
    if (failure_was_imposed(failure))
        finding_set_imposed(finding);
    free(seen);
}

static void judge_node(struct verdict *verdict, const struct node *node)
{
    judge_hung_driver(verdict, node);
    LIST_EACH(const struct gpu, gpu, node->gpus)
        if (card_begins(gpu, node->gpus.at))
            judge_errors(verdict, node, gpu);
    /*
     * CUDA does not list a GPU that is lost or needs a reset, so it is never among those granted.
     */
    LIST_EACH(const struct gpu, gpu, node->other_gpus)
        if ((card_unreadable(gpu) || gpu->state.recovery) &&
            card_begins(gpu, node->other_gpus.at) && !node_granted_gpu(node, gpu->bus_id))
            judge_errors(verdict, node, gpu);
}

/* A health check has nothing but NVML to go by. */
static void require_readings(struct verdict *verdict, const struct node *node)
{
    const struct failure *failure = &node->system.nvml_failure;
    bool unread = !node->gpus.count;
    LIST_EACH(const struct bus_gpu, gpu, node->system.bus_gpus)
        unread |= gpu->reach == REACH_UNKNOWN && text_equal(gpu->driver, "nvidia");
    if (!unread || verdict_severity(verdict, node) == SEVERITY_FAIL)
        return;
    char *why = failure->kind ? failure_describe(failure) : xstrdup("NVML did not show them");
    verdict_add_gap(verdict, node, NULL, "GPUs were not read: %s", why);
    free(why);
}

void rules_gpu_errors(struct verdict *verdict)
{
    LIST_EACH(const struct node, node, verdict->record->nodes) {
        judge_node(verdict, node);
        if (node->passive)
            require_readings(verdict, node);
    }
    LIST_EACH(const struct card, card, verdict->cards)
        if (card->gpu->checks[CHECK_STATE].outcome == OUTCOME_PASSED &&
            !card->gpu->state.xids_watched)
            verdict_add_untested(verdict, "Xids (%s)",
                                 card->node->passive ? "the kernel log may not be read"
                                                     : "the driver would not report them");
}
