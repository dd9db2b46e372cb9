#include <stdlib.h>

#include "diagnose/cards.h"
#include "diagnose/groups.h"
#include "diagnose/links.h"
#include "util/text.h"

/* MIG turns the links off, and without the fabric manager they never come up. */
static bool can_judge(const struct verdict *verdict, const struct card *card)
{
    const struct device_state *state = &card->gpu->state;
    return fact_known(state->nvlinks_active) && !card->gpu->parent_uuid &&
           !fact_or(state->mig_enabled, 0) && !card_unreadable(card->gpu) &&
           !verdict_find(verdict, CAUSE_FABRIC_MANAGER_DOWN, card->node, NULL);
}

static char *model_key(const struct card *card)
{
    return xasprintf("%d %s", card->gpu->state.on_nvswitch, text_or(card->gpu->name, ""));
}

/* Without a switch, some GPUs of a node may have no bridge: those are like only the same slot. */
static const struct group *like_gpus(struct groups *counts, const struct card *card)
{
    const struct device_state *state = &card->gpu->state;
    char *key = model_key(card);
    bool unbridged = !state->on_nvswitch && state->nvlinks_active.value == 0;
    const struct group *group = groups_find(counts, unbridged ? card->slot : key);
    free(key);
    return group;
}

static enum severity judge_count(struct groups *counts, const struct card *card, char **evidence)
{
    const struct device_state *state = &card->gpu->state;
    const struct group *like = like_gpus(counts, card);
    struct fact asked = card->node->contract.nvlinks;
    double active = state->nvlinks_active.value;
    enum severity severity = SEVERITY_FAIL;
    if (active < fact_or(asked, 0)) {
        text_set(evidence, "%g NVLinks are active; the profile asks for %g.", active, asked.value);
    } else if (fact_known(asked)) {
        return SEVERITY_NONE;
    } else if (active < like->mode) {
        text_set(evidence, "%g NVLinks are active; %zu like GPU%s %g.", active, like->mode_count,
                 like->mode_count == 1 ? " has" : "s have", like->mode);
        if (like->mode_count == 1 && !state->on_nvswitch)
            severity = SEVERITY_WARN;
    } else if (active == 0 && state->on_nvswitch) {
        text_set(evidence, "No NVLink is active, on a node with NVSwitch.");
    }
    return *evidence ? severity : SEVERITY_NONE;
}

static void judge_card(struct verdict *verdict, struct groups *counts, const struct card *card)
{
    const struct gpu *gpu = card->gpu;
    char *evidence = NULL;
    double errors = fact_or(gpu->state.nvlink_errors_grown, 0);
    enum severity count = judge_count(counts, card, &evidence);
    enum severity noise = link_errors_severity(errors);
    if (noise)
        text_append(&evidence, " ", "Its NVLinks counted %.0f errors during the run.", errors);
    if (evidence && fact_known(gpu->metrics[METRIC_PEER]))
        text_append(&evidence, " ", "Copies to other GPUs reach %.0f GB/s.",
                    gpu->metrics[METRIC_PEER].value);
    if (evidence)
        verdict_add(verdict, CAUSE_NVLINK_DOWN, card->node, gpu, "%s", evidence)->severity =
            count > noise ? count : noise;
    free(evidence);
}

void rules_nvlinks(struct verdict *verdict)
{
    card_list cards = cards_list(verdict->record);
    struct groups *counts = groups_create();
    LIST_EACH(const struct card, card, cards) {
        if (!can_judge(verdict, card))
            continue;
        const struct device_state *state = &card->gpu->state;
        char *key = model_key(card);
        groups_add(counts, key, state->nvlinks_active.value);
        if (!state->on_nvswitch)
            groups_add(counts, card->slot, state->nvlinks_active.value);
        free(key);
    }
    LIST_EACH(const struct card, card, cards)
        if (can_judge(verdict, card))
            judge_card(verdict, counts, card);
    groups_destroy(counts);
    cards_release(&cards);
}
