/* GPUs with fewer active NVLinks than they should have, or with NVLink errors. */
#include <math.h>
#include <stdlib.h>

#include "analysis/engine/cards.h"
#include "analysis/engine/majority.h"
#include "analysis/rules/link_errors.h"
#include "analysis/rules/rules.h"
#include "base/text.h"

/* MIG turns the links off. */
static bool can_judge(const struct card *card)
{
    const struct device_state *state = &card->gpu->state;
    return (fact_known(state->nvlinks_active) || state->nvlinks_active.kind == FACT_UNSUPPORTED) &&
           !card->gpu->parent_uuid && !fact_or(state->mig_enabled, 0) &&
           !card_unreadable(card->gpu);
}

/* NVML says "not supported" of a GPU whose links are all down, too. */
static double active_links(const struct card *card)
{
    return fact_or(card->gpu->state.nvlinks_active, 0);
}

/* Without a switch, a PCIe card may have no bridge. It is compared only with the same slot.
 */
static bool is_unbridged(const struct card *card)
{
    return !gpu_has_switch(card->node, card->gpu) && active_links(card) == 0 &&
           !card->model->nvlinks;
}

static struct like_key key_of(const struct verdict *verdict, const struct card *card, bool by_slot)
{
    return card_key(verdict, ALIKE_MODEL | ALIKE_SWITCH | (by_slot ? ALIKE_SERVER | ALIKE_SLOT : 0),
                    card);
}

static enum severity judge_count(const struct majority *like, const struct card *card,
                                 char **evidence)
{
    struct fact asked = node_contract(card->node)->nvlinks;
    bool switched = gpu_has_switch(card->node, card->gpu);
    double active = active_links(card), built = switched ? card->model->nvlinks : 0;
    enum severity severity = SEVERITY_FAIL;
    if (active < fact_or(asked, 0)) {
        text_set(evidence, "%g NVLinks are active; the profile asks for %g.", active, asked.value);
    } else if (fact_known(asked)) {
        return SEVERITY_NONE;
    } else if (majority_judge(like, active)) {
        text_set(evidence, "%g NVLinks are active; %zu like GPU%s %g.", active, like->count,
                 like->count == 1 ? " has" : "s have", like->number);
        /* On a switched board, no GPU has fewer links by design. */
        severity = switched ? SEVERITY_FAIL : majority_judge(like, active);
    } else if (active < built) {
        text_set(evidence, "%g NVLinks are active; on a board with NVSwitch this model has %g.",
                 active, built);
    } else if (active == 0 && switched && fact_known(card->gpu->state.nvlinks_active)) {
        text_set(evidence, "No NVLink is active, on a node with NVSwitch.");
    }
    return *evidence ? severity : SEVERITY_NONE;
}

/* How many links it lacks beside like GPUs, of those that lead straight to other GPUs. */
static double direct_links_lost(const struct verdict *verdict, const struct poll *counts,
                                const struct card *card)
{
    if (!can_judge(card) || is_unbridged(card) || gpu_has_switch(card->node, card->gpu))
        return 0;
    struct like_key key = key_of(verdict, card, false);
    return fmax(poll_result(counts, &key)->number - active_links(card), 0);
}

/*
 * A direct link is down at both its ends. Where one GPU lacks as many links as several others
 * together, they all led to that one.
 */
static bool is_far_end(const struct verdict *verdict, const struct poll *counts,
                       const struct card *card)
{
    double own = direct_links_lost(verdict, counts, card), most = 0, sum = 0;
    for (size_t i = 0; own > 0 && i < card->node->gpus.count; i++) {
        double lost = direct_links_lost(
            verdict, counts, &(struct card){card->node, &card->node->gpus.at[i], card->model});
        most = fmax(most, lost);
        sum += lost;
    }
    return own < most && sum == 2 * most;
}

static void judge_card(struct verdict *verdict, const struct poll *counts, const struct card *card)
{
    struct like_key key = key_of(verdict, card, is_unbridged(card));
    const struct gpu *gpu = card->gpu;
    char *evidence = NULL;
    double errors = fact_or(gpu->state.nvlink_errors_grown, 0);
    enum severity count = is_far_end(verdict, counts, card)
                              ? SEVERITY_NONE
                              : judge_count(poll_result(counts, &key), card, &evidence);
    enum severity noise = link_errors_severity(card->node, errors);
    if (noise)
        text_append(&evidence, " ", "Its NVLinks counted %.0f errors during the run.", errors);
    if (evidence && fact_known(gpu->metrics[METRIC_PEER]))
        text_append(&evidence, " ", "Copies to other GPUs reach %.0f GB/s.",
                    gpu->metrics[METRIC_PEER].value);
    if (evidence)
        verdict_add(verdict, CAUSE_NVLINK_DOWN, card->node, gpu, "%s", evidence)->severity =
            severity_graver(count, noise);
    free(evidence);
}

void rules_nvlinks(struct verdict *verdict)
{
    struct poll counts = {0};
    LIST_EACH(const struct card, card, verdict->cards)
        for (int by_slot = is_unbridged(card); by_slot < 2 && can_judge(card); by_slot++) {
            struct like_key key = key_of(verdict, card, by_slot);
            poll_add_fact(&counts, &key, card->node, fact_of(active_links(card)));
        }
    LIST_EACH(const struct card, card, verdict->cards)
        if (can_judge(card))
            judge_card(verdict, &counts, card);
    poll_release(&counts);
}
