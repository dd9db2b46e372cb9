/*
 * Lost and hung GPUs, ECC errors, remapped rows and Xids. They come together (an ECC error brings
 * an Xid, a remap and a request for a reset), so each GPU gets one finding that lists them all.
 */
#include <math.h>
#include <stdlib.h>

#include "analysis/engine/cards.h"
#include "analysis/rules/rules.h"
#include "base/text.h"
#include "model/error_codes.h"
#include "model/xids.h"

/* Corrected errors fail a GPU if there are this many, and at least one a second. */
static const double STORM_ERRORS = 100;

struct symptom {
    enum cause_id cause;
    enum severity severity;
    char *evidence;
    const char *fix; /* NULL for the cause's own */
};

static struct symptom read_loss(const struct node *node, const struct gpu *gpu)
{
    const struct failure *failure = &gpu->checks[CHECK_STATE].failure;
    struct symptom symptom = {CAUSE_GPU_LOST, SEVERITY_FAIL, NULL, NULL};
    if (failure->kind == FAILURE_NONE) {
        /* The log may tell of a GPU that has since been brought back. */
        LIST_EACH(const struct xid, xid, gpu->state.xids)
            if (xid->code == XID_OFF_THE_BUS && !node->passive)
                symptom.evidence = xstrdup("The driver lost the GPU.");
        return symptom;
    }
    if (failure->kind == FAILURE_HANG)
        symptom.cause = CAUSE_GPU_HANG;
    else if (failure_class(failure) == ERROR_RESET_REQUIRED)
        symptom.cause = CAUSE_RESET_REQUIRED;
    symptom.evidence = failure_describe(failure);
    text_append(&symptom.evidence, "", ".");
    return symptom;
}

static struct symptom read_remaps(const struct gpu *gpu)
{
    const struct device_state *state = &gpu->state;
    struct symptom symptom = {CAUSE_ROW_REMAP, SEVERITY_FAIL, NULL, NULL};
    if (fact_or(state->remap_failed, 0) > 0) {
        symptom.evidence = xasprintf("A row remap has failed; %.0f rows are remapped.",
                                     fact_or(state->counters[COUNTER_REMAPPED_ROWS], 0));
        symptom.fix = "Take the GPU out of service and send this report to the vendor.";
    } else if (fact_or(state->remap_pending, 0) > 0) {
        symptom.severity = SEVERITY_WARN;
        symptom.evidence = xasprintf(
            "A %s is pending.",
            fact_known(state->counters[COUNTER_RETIRED_PAGES]) ? "page retirement" : "row remap");
        symptom.fix = "When the GPU is idle, as root: nvidia-smi --gpu-reset";
    }
    return symptom;
}

/* Unloading the driver resets the ordinary counter, so the lifetime counter is consulted too. */
static double grown(const struct device_state *state, enum counter_id id, enum counter_id lifetime)
{
    return fmax(fact_or(state->grown[id], 0), fact_or(state->grown[lifetime], 0));
}

static struct symptom read_ecc(const struct node *node, const struct gpu *gpu)
{
    const struct device_state *state = &gpu->state;
    const char *when = node->passive ? "since the last health check" : "during the run";
    double since_reset = fact_or(state->counters[COUNTER_ECC_UNCORRECTED], 0);
    double uncorrected = grown(state, COUNTER_ECC_UNCORRECTED, COUNTER_LIFETIME_UNCORRECTED);
    double corrected = grown(state, COUNTER_ECC_CORRECTED, COUNTER_LIFETIME_CORRECTED);
    struct symptom symptom = {CAUSE_ECC_ERRORS, SEVERITY_FAIL, NULL, NULL};
    if (uncorrected > 0 || since_reset > 0) {
        double count = uncorrected > 0 ? uncorrected : since_reset;
        symptom.evidence =
            xasprintf("%.0f uncorrected ECC error%s %s.", count, count == 1 ? "" : "s",
                      uncorrected > 0 ? when : "since its last reset");
    } else if (corrected > 0) {
        if (node->passive || corrected < fmax(STORM_ERRORS, gpu->checks[CHECK_STATE].seconds))
            symptom.severity = SEVERITY_WARN;
        symptom.evidence =
            xasprintf("%.0f corrected ECC error%s %s.", corrected, corrected == 1 ? "" : "s", when);
    }
    return symptom;
}

static struct symptom read_xids(const struct gpu *gpu)
{
    struct symptom symptom = {CAUSE_XID, SEVERITY_NONE, NULL, NULL};
    LIST_EACH(const struct xid, xid, gpu->state.xids) {
        const struct xid_kind *kind = xid_kind_of(xid->code);
        if (!kind)
            continue;
        text_append(&symptom.evidence, " ", "Xid %d (%s)", xid->code, kind->meaning);
        if (xid->count > 1)
            text_append(&symptom.evidence, ", ", "%d times", xid->count);
        text_append(&symptom.evidence, "", "%s.", xid->from_log ? " in the kernel log" : "");
        symptom.severity = kind->severity > symptom.severity ? kind->severity : symptom.severity;
    }
    return symptom;
}

static struct symptom read_recovery(const struct gpu *gpu)
{
    struct symptom symptom = {CAUSE_RESET_REQUIRED, SEVERITY_FAIL, NULL, NULL};
    if (gpu->state.recovery)
        symptom.evidence =
            xasprintf("The driver asks for a %s.", recovery_name(gpu->state.recovery));
    if (gpu->state.recovery == RECOVERY_REBOOT)
        symptom.fix = "Drain the node and reboot it.";
    return symptom;
}

static void judge_errors(struct verdict *verdict, const struct node *node, const struct gpu *gpu)
{
    /*
     * The gravest symptom, or the first of equals, names the finding. The others join its evidence.
     */
    struct symptom symptoms[] = {read_loss(node, gpu), read_remaps(gpu), read_ecc(node, gpu),
                                 read_xids(gpu), read_recovery(gpu)};
    struct symptom *end = symptoms + COUNT_OF(symptoms), *cause = NULL;
    for (struct symptom *symptom = symptoms; symptom < end; symptom++)
        if (symptom->evidence && (!cause || symptom->severity > cause->severity))
            cause = symptom;
    if (!cause)
        return;
    struct finding *finding = card_finding(verdict, cause->cause, node, gpu, "%s", cause->evidence);
    finding->severity = cause->severity;
    if (cause->fix)
        text_set(&finding->fix, "%s", cause->fix);
    for (struct symptom *symptom = symptoms; symptom < end; symptom++) {
        if (symptom->evidence && symptom != cause)
            text_append(&finding->evidence, " ", "%s", symptom->evidence);
        free(symptom->evidence);
    }
}

static bool hung(const struct gpu *gpu)
{
    return gpu->checks[CHECK_STATE].failure.kind == FAILURE_HANG;
}

/* One GPU can hold a lock that the whole driver needs. True if NVML hung on every GPU. */
static bool judge_hung_driver(struct verdict *verdict, const struct node *node)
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
        return false;
    char *seen = failure_describe(failure);
    verdict_add(verdict, CAUSE_GPU_HANG, node, NULL, "NVML stalled for the whole node: %s.", seen);
    free(seen);
    return all;
}

static void judge_node(struct verdict *verdict, const struct node *node)
{
    if (judge_hung_driver(verdict, node))
        return;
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
    if (!unread || verdict_severity(verdict, node, NULL) == SEVERITY_FAIL)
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
