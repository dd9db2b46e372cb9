/* What NVML and /sys say of each GPU. */
#include "analysis/rules/gpu_state.h"

#include <stdlib.h>

#include "analysis/rules/pcie_links.h"
#include "analysis/rules/rules.h"
#include "base/duration.h"
#include "base/text.h"

/* A slowdown lasts if it fills most of a short run, or this long of any. */
static const double LASTING_SECONDS = 5, LASTING_SHARE = 0.5;
static const int LASTING_SAMPLES = 4;
/* Some boards share out their power as the load moves. */
static const double POWER_TOLERANCE = 0.98;

static bool hung(const struct gpu *gpu)
{
    return gpu->checks[CHECK_STATE].failure.kind == FAILURE_HANG;
}

/* One GPU can hold a lock that the whole driver needs. */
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

static bool is_granted(const struct node *node, pci_address bus_id)
{
    LIST_EACH(const struct gpu, gpu, node->gpus)
        if (gpu->bus_id == bus_id)
            return true;
    return false;
}

static void judge_node(struct verdict *verdict, const struct node *node)
{
    if (judge_hung_driver(verdict, node))
        return;
    LIST_EACH(const struct gpu, gpu, node->gpus)
        if (card_begins(gpu, node->gpus.at))
            judge_errors(verdict, node, gpu);
    /* CUDA does not list a GPU that is this far gone, so it is never among those granted. */
    LIST_EACH(const struct gpu, gpu, node->other_gpus)
        if ((card_unreadable(gpu) || gpu->state.recovery) &&
            card_begins(gpu, node->other_gpus.at) && !is_granted(node, gpu->bus_id))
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

static char *name_slowdown(bit_mask reasons)
{
    char *names = NULL;
    if (reasons & CLOCKS_POWER_BRAKE)
        text_append(&names, " and ", "power brake");
    if (reasons & (CLOCKS_HARDWARE_THERMAL | CLOCKS_SOFTWARE_THERMAL))
        text_append(&names, " and ", "%s thermal slowdown",
                    reasons & CLOCKS_HARDWARE_THERMAL ? "hardware" : "software");
    return names ? names : xstrdup("hardware slowdown");
}

static void judge_clocks(struct verdict *verdict, const struct card *card)
{
    const struct device_state *state = &card->gpu->state;
    const struct clock_events *clocks = &state->clocks;
    if (clocks->slowed_samples < LASTING_SAMPLES ||
        (clocks->longest_slowdown_s < LASTING_SECONDS &&
         clocks->slowed_samples < LASTING_SHARE * clocks->samples))
        return;
    char *names = name_slowdown(clocks->reasons);
    struct finding *finding = card_finding(
        verdict, CAUSE_THROTTLED, card->node, card->gpu,
        "Slowed by %s (reasons 0x%llx) in %d of %d readings, for up to %s.", names, clocks->reasons,
        clocks->slowed_samples, clocks->samples, duration_format(clocks->longest_slowdown_s).text);
    free(names);
    if (fact_known(clocks->slowed_sm_clock_mhz) && fact_known(state->max_sm_clock_mhz))
        text_append(&finding->evidence, " ", "The SM clock fell to %.0f of %.0f MHz.",
                    clocks->slowed_sm_clock_mhz.value, state->max_sm_clock_mhz.value);
    if (fact_known(state->peak_temperature_c))
        text_append(&finding->evidence, " ", "It reached %.0f C.", state->peak_temperature_c.value);
    bool thermal = clocks->reasons & (CLOCKS_HARDWARE_THERMAL | CLOCKS_SOFTWARE_THERMAL);
    if (thermal != ((clocks->reasons & CLOCKS_POWER_BRAKE) != 0))
        text_set(&finding->fix, "%s",
                 thermal ? "Check the airflow, the fans or coolant, and the heat sink."
                         : "Check the power supplies and cables, and the BMC's event log.");
    /* A health check sees a moment of someone else's load. */
    if (card->node->passive && !(clocks->reasons & (CLOCKS_HARDWARE_THERMAL | CLOCKS_POWER_BRAKE)))
        finding->severity = SEVERITY_WARN;
}

static char *power_key(const struct card *card)
{
    return xasprintf("%s|%g", card->model, fact_or(card->gpu->state.default_power_limit_w, 0));
}

static void judge_power_limit(struct verdict *verdict, const struct card *card,
                              const struct group *like)
{
    double limit = card->gpu->state.power_limit_w.value;
    double by_default = fact_or(card->gpu->state.default_power_limit_w, like->mode);
    /* A card at its default is not low because others were raised. */
    if (limit >= POWER_TOLERANCE * by_default)
        return;
    struct finding *finding =
        card_finding(verdict, CAUSE_POWER_LIMIT_LOW, card->node, card->gpu,
                     "The power limit is %.0f W; the default is %.0f W", limit, by_default);
    bool odd = limit < POWER_TOLERANCE * like->mode;
    if (odd)
        text_append(&finding->evidence, ", ", "and %zu like GPU%s %.0f W", like->mode_count,
                    like->mode_count == 1 ? " has" : "s have", like->mode);
    text_append(&finding->evidence, "", ".");
    finding->severity = odd ? SEVERITY_WARN : SEVERITY_NOTE;
    text_set(&finding->fix, "%s root: nvidia-smi --id=ADDRESS --power-limit=%.0f",
             odd ? "As" : "Unless that is meant, as", odd ? like->mode : by_default);
}

static void judge_power_limits(struct verdict *verdict, const card_list *cards)
{
    struct groups *limits = groups_create();
    for (int judging = 0; judging < 2; judging++)
        LIST_EACH(const struct card, card, *cards) {
            if (!fact_known(card->gpu->state.power_limit_w))
                continue;
            char *key = power_key(card);
            if (judging)
                judge_power_limit(verdict, card, groups_find(limits, key));
            else
                groups_add(limits, key, card->gpu->state.power_limit_w.value);
            free(key);
        }
    groups_destroy(limits);
}

void rules_gpu_state(struct verdict *verdict)
{
    LIST_EACH(const struct node, node, verdict->record->nodes) {
        judge_node(verdict, node);
        if (node->passive)
            require_readings(verdict, node);
    }
    card_list cards = cards_list(verdict->record);
    LIST_EACH(const struct card, card, cards) {
        judge_clocks(verdict, card);
        if (card->gpu->checks[CHECK_STATE].outcome == OUTCOME_PASSED &&
            !card->gpu->state.xids_watched)
            verdict_add_untested(verdict, "Xids (%s)",
                                 card->node->passive ? "the kernel log may not be read"
                                                     : "the driver would not report them");
    }
    judge_power_limits(verdict, &cards);
    pcie_judge_gpus(verdict, &cards);
    judge_drift(verdict, &cards);
    cards_release(&cards);
}
