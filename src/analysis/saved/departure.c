#include "analysis/saved/departure.h"

#include "base/text.h"

static const char *card_of(const struct gpu *gpu)
{
    return text_or(gpu->parent_uuid, gpu->uuid);
}

bool node_has_card(const struct node *node, const struct gpu *gpu)
{
    LIST_EACH(const struct gpu, other, node->gpus)
        if (card_of(gpu) && text_equal(card_of(other), card_of(gpu)))
            return true;
    LIST_EACH(const struct gpu, other, node->other_gpus)
        if (card_of(gpu) && text_equal(card_of(other), card_of(gpu)))
            return true;
    return false;
}

bool card_is_gone(const struct node *run, const struct gpu *gpu)
{
    if (!card_of(gpu) || node_has_card(run, gpu))
        return false;
    LIST_EACH(const struct gpu, other, run->gpus)
        if (other->bus_id == gpu->bus_id)
            return card_of(other);
    /* A grant hides GPUs from the driver, but not from the bus. */
    bool sees_all = run->launch.whole_node || run->system.bus_gpus.count;
    return run->gpus.count && sees_all && !system_find_gpu(&run->system, gpu->bus_id);
}

void past_gpus_add(past_gpu_list *list, const struct gpu *gpu)
{
    LIST_EACH(const struct past_gpu, known, *list)
        if (text_equal(known->uuid, card_of(gpu)))
            return;
    *LIST_ADD(*list) = (struct past_gpu){xstrdup(card_of(gpu)), gpu->bus_id};
}
