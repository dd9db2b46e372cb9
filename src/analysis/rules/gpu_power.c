/* GPUs that were throttled, or whose power limit is low. */

#include <stdlib.h>

#include "analysis/engine/cards.h"
#include "analysis/engine/groups.h"
#include "analysis/rules/rules.h"
#include "base/duration.h"

/* A slowdown counts if it lasts this many seconds, or fills this share of the samples. */
static const double LASTING_SECONDS = 5, LASTING_SHARE = 0.5;
static const int LASTING_SAMPLES = 4;
/* Some boards shift power between GPUs as the load moves. */
static const double POWER_TOLERANCE = 0.98;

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

static void judge_power_limits(struct verdict *verdict)
{
    struct groups *limits = groups_create();
    for (int judging = 0; judging < 2; judging++)
        LIST_EACH(const struct card, card, verdict->cards) {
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

void rules_gpu_power(struct verdict *verdict)
{
    LIST_EACH(const struct card, card, verdict->cards)
        judge_clocks(verdict, card);
    judge_power_limits(verdict);
}
