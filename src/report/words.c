#include "report/words.h"

#include <string.h>

#include "analysis/rules/cards.h"
#include "base/text.h"

/* Adds the cards before that address to *before, and tells whether the address is among them. */
static bool count_cards(const struct gpu *gpus, size_t count, pci_address bus_id, int *before)
{
    bool listed = false;
    for (size_t i = 0; i < count; i++) {
        listed |= gpus[i].bus_id == bus_id;
        *before += gpus[i].bus_id < bus_id && card_begins(&gpus[i], gpus);
    }
    return listed;
}

int gpu_number(const struct node *node, pci_address bus_id)
{
    int before = 0;
    /* The bus also has the GPUs that a cgroup hides, so a GPU keeps its number in any job. */
    if (system_find_gpu(&node->system, bus_id)) {
        LIST_EACH(const struct bus_gpu, gpu, node->system.bus_gpus)
            before += gpu->bus_id < bus_id;
        return before;
    }
    bool listed = count_cards(node->gpus.at, node->gpus.count, bus_id, &before);
    listed |= count_cards(node->other_gpus.at, node->other_gpus.count, bus_id, &before);
    return listed ? before : -1;
}

struct words address_words(const struct node *node, pci_address bus_id)
{
    int number = gpu_number(node, bus_id);
    return number < 0 ? words_of("GPU %s", pci_format(bus_id).text) : words_of("GPU %d", number);
}

struct words gpu_words(const struct node *node, const struct gpu *gpu)
{
    struct words card = address_words(node, gpu->bus_id);
    return gpu->parent_uuid ? words_of("%s %.12s", card.text, text_or(gpu->uuid, "MIG")) : card;
}

const char *model_name(const char *name)
{
    static const char maker[] = "NVIDIA ";
    name = text_or(name, "GPU");
    return strncmp(name, maker, strlen(maker)) == 0 ? name + strlen(maker) : name;
}

const char *host_of(const struct node *node)
{
    return text_or(node->host, "(unnamed)");
}
