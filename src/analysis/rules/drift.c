/* Settings that should be the same on like hardware. */
#include <stdlib.h>
#include <string.h>

#include "analysis/rules/gpu_state.h"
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

/* What the profile states is judged against the profile. */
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

struct usual {
    const char *value;
    size_t count, total;
};

/* `counts` maps each value to its number. Of equals, the newest version, or "enabled", is the
 * usual. */
static struct usual find_usual(json_t *counts)
{
    struct usual usual = {"", 0, 0};
    const char *value;
    json_t *number;
    json_object_foreach(counts, value, number) {
        size_t count = (size_t)json_integer_value(number);
        usual.total += count;
        if (count > usual.count || (count == usual.count && strverscmp(value, usual.value) > 0)) {
            usual.value = value;
            usual.count = count;
        }
    }
    return usual;
}

static const char *key_of(const struct setting *setting, const struct card *card)
{
    return setting->by_slot ? card->slot : card->model;
}

static json_t *count_values(const struct setting *setting, const card_list *cards)
{
    json_t *kinds = json_object();
    LIST_EACH(const struct card, card, *cards) {
        const char *value = setting->value(card);
        if (!value)
            continue;
        json_t *counts = json_object_get(kinds, key_of(setting, card));
        if (!counts)
            json_object_set_new_nocheck(kinds, key_of(setting, card), counts = json_object());
        json_int_t count = json_integer_value(json_object_get(counts, value));
        json_object_set_new_nocheck(counts, value, json_integer(count + 1));
    }
    return kinds;
}

static void judge_setting(struct verdict *verdict, const struct setting *setting,
                          const card_list *cards)
{
    json_t *kinds = count_values(setting, cards), *positions = json_object(), *counts;
    LIST(struct usual) usuals = {0};
    const char *key;
    json_object_foreach(kinds, key, counts) {
        json_object_set_new_nocheck(positions, key, json_integer((json_int_t)usuals.count));
        *LIST_ADD(usuals) = find_usual(counts);
    }
    LIST_EACH(const struct card, card, *cards) {
        const char *value = setting->value(card);
        if (!value || !usuals.count)
            continue;
        struct usual usual =
            usuals.at[json_integer_value(json_object_get(positions, key_of(setting, card)))];
        if (text_equal(value, usual.value) ||
            (setting->needs_majority && 2 * usual.count <= usual.total))
            continue;
        struct finding *finding = card_finding(
            verdict, CAUSE_CONFIG_DRIFT, card->node, setting->of_node ? NULL : card->gpu,
            "%s is %s; it is %s on %zu like %s%s.", setting->label, value, usual.value, usual.count,
            setting->of_node || setting->by_slot ? "node" : "GPU", usual.count == 1 ? "" : "s");
        text_set(&finding->fix, "%s", setting->fix);
    }
    free(usuals.at);
    json_decref(positions);
    json_decref(kinds);
}

void judge_drift(struct verdict *verdict, const card_list *cards)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        judge_setting(verdict, &settings[i], cards);
}
