/* Settings that should be the same on like hardware. */
#include <stdlib.h>
#include <string.h>

#include "analysis/engine/cards.h"
#include "analysis/engine/majority.h"
#include "analysis/rules/rules.h"
#include "base/text.h"
#include "base/words.h"

struct setting {
    const char *label;
    const char *(*value)(const struct card *card);      /* NULL where it is not compared */
    const char *(*by_default)(const struct card *card); /* what it must be, where that is known */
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

/* Turning ECC on is never a fault. */
static const char *default_ecc_of(const struct card *card)
{
    return fact_or(card->gpu->state.default_ecc_enabled, 0) > 0 ? "enabled" : NULL;
}

static const char *mig_of(const struct card *card)
{
    return on_or_off(card->gpu->state.mig_enabled);
}

static const struct setting settings[] = {
    {"The driver", driver_of, .of_node = true, .fix = "Install the driver that the others have."},
    {"The VBIOS", vbios_of, .by_slot = true, .fix = "Flash the VBIOS that the others have."},
    {"ECC", ecc_of, default_ecc_of,
     .fix = "As root: nvidia-smi --ecc-config=1 (or 0), then reset the GPU."},
    {"MIG", mig_of, .by_slot = true, .needs_majority = true,
     .fix = "As root: nvidia-smi -mig 0 (or 1)"},
};

static struct like_key key_of(const struct verdict *verdict, const struct setting *setting,
                              const struct card *card)
{
    return card_key(verdict, ALIKE_MODEL | (setting->by_slot ? ALIKE_SERVER | ALIKE_SLOT : 0),
                    card);
}

static void judge_card(struct verdict *verdict, const struct setting *setting,
                       const struct card *card, const struct majority *like)
{
    const char *value = setting->value(card);
    const char *by_default = setting->by_default ? setting->by_default(card) : NULL;
    bool odd =
        !text_equal(value, like->usual) && (!setting->needs_majority || majority_is_clear(like));
    /* A card that is as it came is right, whatever was done to the others. */
    if (by_default ? text_equal(value, by_default) : !odd)
        return;
    struct finding *finding =
        verdict_add_on_card(verdict, CAUSE_CONFIG_DRIFT, card->node,
                            setting->of_node ? NULL : card->gpu, "%s is %s", setting->label, value);
    if (odd)
        text_append(
            &finding->evidence, "; ", "it is %s on %s.", like->usual,
            counted(like->count, setting->of_node || setting->by_slot ? "like node" : "like GPU")
                .text);
    else
        text_append(&finding->evidence, "; ", "the card comes with it %s.", by_default);
    text_set(&finding->fix, "%s", setting->fix);
}

static void judge_setting(struct verdict *verdict, const struct setting *setting)
{
    struct poll poll = {0};
    for (int judging = 0; judging < 2; judging++)
        LIST_EACH(const struct card, card, verdict->cards) {
            if (!setting->value(card))
                continue;
            struct like_key key = key_of(verdict, setting, card);
            if (judging)
                judge_card(verdict, setting, card, poll_result(&poll, &key));
            else
                poll_add(&poll, &key, card->node, setting->value(card));
        }
    poll_release(&poll);
}

void rules_drift(struct verdict *verdict)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        judge_setting(verdict, &settings[i]);
}
