/* PCIe links that are narrower or slower than their slot, like nodes or the profile call for. */
#include "analysis/rules/pcie_links.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/rules/rules.h"

/* The width or the generation of a link, which are judged alike. */
struct property {
    const char *prefix; /* "x" or "Gen" */
    struct fact seen, allowed, profile;
    const struct poll *poll;
};

void pcie_polls_add(struct pcie_polls *polls, const struct like_key *slot, const struct node *node,
                    const struct pcie_link *link)
{
    if (!link->awake)
        return;
    poll_add_fact(&polls->widths, slot, node, link->width);
    poll_add_fact(&polls->generations, slot, node, link->generation);
}

void pcie_polls_release(struct pcie_polls *polls)
{
    poll_release(&polls->widths);
    poll_release(&polls->generations);
}

static enum severity judge_property(const struct pcie_facts *facts, struct property property,
                                    char **evidence)
{
    if (!fact_known(property.seen))
        return SEVERITY_NONE;
    const struct majority *like = poll_result(property.poll, facts->slot);
    double seen = property.seen.value;
    enum severity severity = SEVERITY_FAIL;
    char *against = NULL;
    if (seen < fact_or(property.profile, 0))
        text_append(&against, "; ", "the profile asks for %s%g", property.prefix,
                    property.profile.value);
    /* A profile that allows the link has the last word. */
    else if (fact_known(property.profile))
        return SEVERITY_NONE;
    if (seen < fact_or(property.allowed, 0))
        text_append(&against, "; ", "the card and its slot allow %s%g", property.prefix,
                    property.allowed.value);
    if (majority_judge(like, seen)) {
        if (!against)
            severity = majority_judge(like, seen);
        text_append(&against, "; ", "this slot is %s%g on %zu other node%s", property.prefix,
                    like->number, like->count, like->count == 1 ? "" : "s");
    }
    if (!against)
        return SEVERITY_NONE;
    text_append(evidence, " ", "The link is %s%g; %s.", property.prefix, seen, against);
    free(against);
    return severity;
}

static enum severity judge_own_link(const struct node *node, const struct pcie_facts *facts,
                                    char **evidence)
{
    const struct pcie_link *link = facts->link;
    /* A copy that is faster than the link shows that the reading was false. */
    double carries = pcie_gb_s(link->generation, link->width);
    if (!link->awake || (carries > 0 && fact_or(facts->copy_gb_s, 0) > carries))
        return SEVERITY_NONE;
    enum severity width =
        judge_property(facts,
                       (struct property){"x", link->width, link->max_width, facts->profile_width,
                                         &facts->polls->widths},
                       evidence);
    enum severity speed =
        judge_property(facts,
                       (struct property){"Gen", link->generation, link->max_generation,
                                         facts->profile_generation, &facts->polls->generations},
                       evidence);
    /* A health check puts no load on the link, so it may just be saving power. */
    if (node->passive && speed == SEVERITY_FAIL)
        speed = SEVERITY_WARN;
    return severity_graver(width, speed);
}

/*
 * Bridges often report nonsense, so a hop counts only if it is slower than the card's own link and
 * than its ends allow, and no copy was faster than it.
 */
static enum severity judge_hops(const struct pcie_facts *facts, char **evidence)
{
    double own = pcie_gb_s(facts->link->generation, facts->link->width);
    LIST_EACH(const struct pcie_hop, hop, facts->link->hops) {
        double carries = pcie_gb_s(hop->generation, hop->width);
        if (carries < own && carries < pcie_gb_s(hop->max_generation, hop->max_width) &&
            fact_or(facts->copy_gb_s, INFINITY) <= carries) {
            text_set(evidence, "The link above switch %s is Gen%g x%g; its ends allow Gen%g x%g.",
                     pci_format(hop->bus_id).text, hop->generation.value, hop->width.value,
                     hop->max_generation.value, hop->max_width.value);
            return SEVERITY_FAIL;
        }
    }
    return SEVERITY_NONE;
}

struct finding *pcie_judge(struct verdict *verdict, struct subject on,
                           const struct pcie_facts *facts)
{
    char *evidence = NULL;
    enum severity own = judge_own_link(on.node, facts, &evidence);
    enum severity severity = own ? own : judge_hops(facts, &evidence);
    if (!severity)
        return NULL;
    if (fact_known(facts->copy_gb_s))
        text_append(&evidence, " ", "Copies reach %.1f GB/s.", facts->copy_gb_s.value);
    struct finding *finding = verdict_add_on(verdict, CAUSE_PCIE_DEGRADED, on, "%s", evidence);
    finding->severity = severity;
    if (!own)
        text_set(&finding->fix, "Reseat that switch's riser, cable or board.");
    free(evidence);
    return finding;
}

static void judge_gpu(struct verdict *verdict, const struct card *card,
                      const struct pcie_polls *polls, const struct like_key *slot)
{
    const struct gpu *gpu = card->gpu;
    struct pcie_facts facts = {
        .link = &gpu->state.pcie,
        .polls = polls,
        .slot = slot,
        .profile_width = node_contract(card->node)->pcie_width,
        .profile_generation = node_contract(card->node)->pcie_generation,
        .copy_gb_s = gpu->metrics[METRIC_H2D],
    };
    fact_keep_highest(&facts.copy_gb_s, gpu->metrics[METRIC_D2H]);
    struct finding *finding = pcie_judge(verdict, subject_card(card->node, gpu), &facts);
    double replays = fact_or(gpu->state.grown[COUNTER_PCIE_REPLAYS], 0);
    if (finding && replays > 0)
        text_append(&finding->evidence, " ", "It replayed %.0f packets.", replays);
}

/* On a GPU that the run never opened, the link had no reason to come up to speed. */
static bool is_judged(const struct card *card)
{
    const struct gpu *gpu = card->gpu;
    return !gpu->state.coherent_host_link && !card_unreadable(gpu) &&
           (card->node->passive || gpu->checks[CHECK_CONTEXT].outcome == OUTCOME_PASSED);
}

void rules_pcie_links(struct verdict *verdict)
{
    struct pcie_polls polls = {0};
    for (int judging = 0; judging < 2; judging++)
        LIST_EACH(const struct card, card, verdict->cards) {
            if (!is_judged(card))
                continue;
            struct like_key slot = card_key(verdict, ALIKE_MODEL | ALIKE_SERVER | ALIKE_SLOT, card);
            if (judging)
                judge_gpu(verdict, card, &polls, &slot);
            else
                pcie_polls_add(&polls, &slot, card->node, &card->gpu->state.pcie);
        }
    pcie_polls_release(&polls);
}
