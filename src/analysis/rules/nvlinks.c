/* GPUs with fewer active NVLinks than they should have, or with NVLink errors. */
#include <stdlib.h>

#include "analysis/engine/cards.h"
#include "analysis/engine/groups.h"
#include "analysis/rules/path_thresholds.h"
#include "analysis/rules/rules.h"
#include "base/text.h"

/* MIG turns the links off, and without the fabric manager they never come up. */
static bool can_judge(const struct verdict *verdict, const struct card *card)
{
    const struct device_state *state = &card->gpu->state;
    return (fact_known(state->nvlinks_active) || state->nvlinks_active.kind == FACT_UNSUPPORTED) &&
           !card->gpu->parent_uuid && !fact_or(state->mig_enabled, 0) &&
           !card_unreadable(card->gpu) &&
           !verdict_find(verdict, CAUSE_FABRIC_MANAGER_DOWN, card->node, NULL);
}

/* NVML says "not supported" of a GPU whose links are all down, too. */
static double active_links(const struct card *card)
{
    return fact_or(card->gpu->state.nvlinks_active, 0);
}

/* A GPU with no active link cannot tell where its links lead, but a like GPU in the node can. */
static bool has_switch(const struct card *card)
{
    LIST_EACH(const struct gpu, gpu, card->node->gpus)
        if (gpu->state.on_nvswitch && text_equal(gpu->name, card->gpu->name))
            return true;
    return false;
}

static char *model_key(const struct card *card)
{
    return xasprintf("%d %s", has_switch(card), text_or(card->gpu->name, ""));
}

/*
 * Without a switch, some slots may have no bridge. Such a GPU is compared only with the same slot.
 */
static bool is_unbridged(const struct card *card)
{
    return !has_switch(card) && active_links(card) == 0;
}

static const struct group *like_gpus(struct groups *counts, const struct card *card)
{
    char *key = model_key(card);
    const struct group *group = groups_find(counts, is_unbridged(card) ? card->slot : key);
    free(key);
    return group;
}

static enum severity judge_count(struct groups *counts, const struct card *card, char **evidence)
{
    const struct group *like = like_gpus(counts, card);
    struct fact asked = card->node->contract.nvlinks;
    double active = active_links(card);
    enum severity severity = SEVERITY_FAIL;
    if (active < fact_or(asked, 0)) {
        text_set(evidence, "%g NVLinks are active; the profile asks for %g.", active, asked.value);
    } else if (fact_known(asked)) {
        return SEVERITY_NONE;
    } else if (active < like->mode) {
        text_set(evidence, "%g NVLinks are active; %zu like GPU%s %g.", active, like->mode_count,
                 like->mode_count == 1 ? " has" : "s have", like->mode);
        if (like->mode_count == 1 && !has_switch(card))
            severity = SEVERITY_WARN;
    } else if (active == 0 && has_switch(card) && fact_known(card->gpu->state.nvlinks_active)) {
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
    enum severity noise = link_errors_severity(card->node, errors);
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
    struct groups *counts = groups_create();
    LIST_EACH(const struct card, card, verdict->cards) {
        if (!can_judge(verdict, card))
            continue;
        char *key = model_key(card);
        if (!is_unbridged(card))
            groups_add(counts, key, active_links(card));
        groups_add(counts, card->slot, active_links(card));
        free(key);
    }
    LIST_EACH(const struct card, card, verdict->cards)
        if (can_judge(verdict, card))
            judge_card(verdict, counts, card);
    groups_destroy(counts);
}
