/* Lists the physical GPUs of a record. */
#include "analysis/engine/cards.h"

#include <stdlib.h>

#include "analysis/rules/rules.h"
#include "base/text.h"

static char *model_of(const struct gpu *gpu)
{
    const char *name = text_or(gpu->name, "");
    return xasprintf("%.*s", (int)contract_model_length(name), name);
}

static struct card describe(const struct node *node, const struct gpu *gpu)
{
    const struct system *system = &node->system;
    const struct bus_gpu *on_bus = system_find_gpu(system, gpu->bus_id);
    struct card card = {node, gpu, model_of(gpu), NULL};
    card.slot = xasprintf("%s|%s", text_or(system->product, ""), card.model);
    /* By position, not by address: VMs of one kind number their buses differently. */
    if (on_bus)
        text_append(&card.slot, "|", "%td of %zu", on_bus - system->bus_gpus.at,
                    system->bus_gpus.count);
    else
        text_append(&card.slot, "|", "%s", pci_format(gpu->bus_id).text);
    return card;
}

bool card_begins(const struct gpu *gpu, const struct gpu *first)
{
    return gpu == first || !gpu->parent_uuid || gpu[-1].bus_id != gpu->bus_id;
}

int cards_granted(const struct node *node)
{
    int count = 0;
    LIST_EACH(const struct gpu, gpu, node->gpus)
        count += card_begins(gpu, node->gpus.at);
    return count;
}

card_list cards_list(const struct record *record)
{
    card_list cards = {0};
    LIST_EACH(const struct node, node, record->nodes)
        LIST_EACH(const struct gpu, gpu, node->gpus)
            if (card_begins(gpu, node->gpus.at))
                *LIST_ADD(cards) = describe(node, gpu);
    return cards;
}

void cards_release(card_list *cards)
{
    LIST_EACH(struct card, card, *cards) {
        free(card->model);
        free(card->slot);
    }
    free(cards->at);
    *cards = (card_list){0};
}

bool card_unreadable(const struct gpu *gpu)
{
    return gpu->checks[CHECK_STATE].failure.kind != FAILURE_NONE;
}

struct finding *card_finding(struct verdict *verdict, enum cause_id cause, const struct node *node,
                             const struct gpu *gpu, const char *evidence, ...)
{
    va_list args;
    va_start(args, evidence);
    char *text = xvasprintf(evidence, args);
    va_end(args);
    struct finding *finding = verdict_add(verdict, cause, node, gpu, "%s", text);
    free(text);
    if (gpu && gpu->parent_uuid)
        finding->on.gpu = NULL;
    return finding;
}
