/* Settings that should be the same on like hardware. */
#include <stdlib.h>
#include <string.h>

#include "analysis/engine/cards.h"
#include "analysis/rules/rules.h"
#include "base/string_map.h"
#include "base/text.h"

struct setting {
    const char *label;
    const char *(*value)(const struct card *card); /* NULL where it is not compared */
    bool of_node;
    bool by_slot;        /* it may rightly differ among the GPUs of one node */
    bool needs_majority; /* neither value is the better one, so a tie says nothing */
    const char *fix;
};

static const char *on_or_off(struct fact enabled)
{
    return !fact_known(enabled) ? NULL : enabled.value > 0 ? "enabled" : "disabled";
}

/* A version that the profile states is compared with the profile instead. */
static const char *driver_of(const struct card *card)
{
    const struct node *node = card->node;
    return card->gpu == node->gpus.at && !node->contract.driver ? node->system.driver_version
                                                                : NULL;
}

static const char *vbios_of(const struct card *card)
{
    return card->node->contract.vbios ? NULL : card->gpu->state.vbios;
}

static const char *ecc_of(const struct card *card)
{
    return on_or_off(card->gpu->state.ecc_enabled);
}

static const char *mig_of(const struct card *card)
{
    return on_or_off(card->gpu->state.mig_enabled);
}

static const struct setting settings[] = {
    {"The driver", driver_of, .of_node = true, .fix = "Install the driver that the others have."},
    {"The VBIOS", vbios_of, .by_slot = true, .fix = "Flash the VBIOS that the others have."},
    {"ECC", ecc_of, .fix = "As root: nvidia-smi --ecc-config=1 (or 0), then reset the GPU."},
    {"MIG", mig_of, .by_slot = true, .needs_majority = true,
     .fix = "As root: nvidia-smi -mig 0 (or 1)"},
};

/* The values that one setting has on like hardware. */
struct votes {
    struct string_map counts; /* by value */
    const char *usual;
    size_t usual_count, total;
};

/* Of equally common values, the newest version, or "enabled", counts as the usual one. */
static void add_vote(struct votes *votes, const char *value)
{
    size_t count = string_map_increment(&votes->counts, value);
    votes->total++;
    if (count > votes->usual_count ||
        (count == votes->usual_count && strverscmp(value, votes->usual) > 0)) {
        votes->usual = value;
        votes->usual_count = count;
    }
}

static void judge_card(struct verdict *verdict, const struct setting *setting,
                       const struct card *card, const struct votes *votes)
{
    const char *value = setting->value(card);
    if (text_equal(value, votes->usual) ||
        (setting->needs_majority && 2 * votes->usual_count <= votes->total))
        return;
    struct finding *finding =
        card_finding(verdict, CAUSE_CONFIG_DRIFT, card->node, setting->of_node ? NULL : card->gpu,
                     "%s is %s; it is %s on %zu like %s%s.", setting->label, value, votes->usual,
                     votes->usual_count, setting->of_node || setting->by_slot ? "node" : "GPU",
                     votes->usual_count == 1 ? "" : "s");
    text_set(&finding->fix, "%s", setting->fix);
}

static void judge_setting(struct verdict *verdict, const struct setting *setting)
{
    struct string_map kinds = {0};
    struct votes *by_kind = xcalloc(verdict->cards.count, sizeof *by_kind);
    for (int judging = 0; judging < 2; judging++)
        LIST_EACH(const struct card, card, verdict->cards) {
            if (!setting->value(card))
                continue;
            struct votes *votes =
                &by_kind[string_map_intern(&kinds, setting->by_slot ? card->slot : card->model)];
            if (judging)
                judge_card(verdict, setting, card, votes);
            else
                add_vote(votes, setting->value(card));
        }
    for (size_t i = 0; i < string_map_count(&kinds); i++)
        string_map_release(&by_kind[i].counts);
    string_map_release(&kinds);
    free(by_kind);
}

void rules_drift(struct verdict *verdict)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        judge_setting(verdict, &settings[i]);
}
