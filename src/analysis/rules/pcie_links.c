/* PCIe links that are narrower or slower than their slot, like nodes or the profile call for. */
#include "analysis/rules/pcie_links.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/rules/rules.h"

/* The width or the generation of a link, which are judged alike. */
struct property {
    const char *prefix; /* "x" or "Gen" */
    struct fact seen, allowed, profile;
};

double pcie_gb_s(struct fact generation, struct fact width)
{
    if (!fact_known(generation) || !fact_known(width))
        return 0;
    /* The first two generations send 10 bits for 8, the later ones 130 for 128. */
    double lane = generation.value < 3 ? generation.value / 4 : exp2(generation.value) / 8.125;
    return lane * width.value;
}

static void add_property(struct groups *slots, const char *prefix, const char *slot,
                         struct fact seen)
{
    char *key = xasprintf("%s %s", prefix, slot);
    if (fact_known(seen))
        groups_add(slots, key, seen.value);
    free(key);
}

void pcie_add_slot(struct groups *slots, const char *slot, const struct pcie_link *link)
{
    if (!link->awake)
        return;
    add_property(slots, "x", slot, link->width);
    add_property(slots, "Gen", slot, link->generation);
}

static enum severity judge_property(const struct pcie_facts *facts, struct property property,
                                    char **evidence)
{
    if (!fact_known(property.seen))
        return SEVERITY_NONE;
    char *key = xasprintf("%s %s", property.prefix, facts->slot);
    const struct group *like = groups_find(facts->slots, key);
    free(key);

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
    if (like && seen < like->mode) {
        if (!against && 2 * like->mode_count <= like->values.count)
            severity = SEVERITY_WARN;
        text_append(&against, "; ", "this slot is %s%g on %zu other node%s", property.prefix,
                    like->mode, like->mode_count, like->mode_count == 1 ? "" : "s");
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
    enum severity width = judge_property(
        facts, (struct property){"x", link->width, link->max_width, facts->profile_width},
        evidence);
    enum severity speed = judge_property(
        facts,
        (struct property){"Gen", link->generation, link->max_generation, facts->profile_generation},
        evidence);
    /* A health check puts no load on the link, so it may just be saving power. */
    if (node->passive && speed == SEVERITY_FAIL)
        speed = SEVERITY_WARN;
    return width > speed ? width : speed;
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

struct finding *pcie_judge(struct verdict *verdict, const struct node *node, const struct gpu *gpu,
                           const struct pcie_facts *facts)
{
    char *evidence = NULL;
    enum severity own = judge_own_link(node, facts, &evidence);
    enum severity severity = own ? own : judge_hops(facts, &evidence);
    if (!severity)
        return NULL;
    if (fact_known(facts->copy_gb_s))
        text_append(&evidence, " ", "Copies reach %.1f GB/s.", facts->copy_gb_s.value);
    struct finding *finding = card_finding(verdict, CAUSE_PCIE_DEGRADED, node, gpu, "%s", evidence);
    finding->severity = severity;
    if (!own)
        text_set(&finding->fix, "Reseat that switch's riser, cable or board.");
    free(evidence);
    return finding;
}

static void judge_gpu(struct verdict *verdict, const struct card *card, struct groups *slots)
{
    const struct gpu *gpu = card->gpu;
    struct pcie_facts facts = {
        .link = &gpu->state.pcie,
        .slots = slots,
        .slot = card->slot,
        .profile_width = card->node->contract.pcie_width,
        .profile_generation = card->node->contract.pcie_generation,
        .copy_gb_s = gpu->metrics[METRIC_H2D],
    };
    fact_keep_highest(&facts.copy_gb_s, gpu->metrics[METRIC_D2H]);
    struct finding *finding = pcie_judge(verdict, card->node, gpu, &facts);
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
    struct groups *slots = groups_create();
    LIST_EACH(const struct card, card, verdict->cards)
        if (is_judged(card))
            pcie_add_slot(slots, card->slot, &card->gpu->state.pcie);
    LIST_EACH(const struct card, card, verdict->cards)
        if (is_judged(card))
            judge_gpu(verdict, card, slots);
    groups_destroy(slots);
}
