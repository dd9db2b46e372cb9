#include "report/words.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "diagnose/cards.h"
#include "util/text.h"

static struct words PRINTF_LIKE(1, 2) words_of(const char *format, ...)
{
    struct words words;
    va_list args;
    va_start(args, format);
    vsnprintf(words.text, sizeof words.text, format, args);
    va_end(args);
    return words;
}

struct words count_words(size_t count)
{
    struct words groups = {""};
    for (; count >= 1000; count /= 1000)
        groups = words_of(",%03zu%s", count % 1000, groups.text);
    return words_of("%zu%s", count, groups.text);
}

struct words whole_words(double count)
{
    return count >= 0 && count < 1e15 ? count_words((size_t)round(count)) : words_of("%.3g", count);
}

struct words number_words(double value)
{
    if (value >= 99.95)
        return whole_words(value);
    if (value >= 1)
        return words_of("%.*f", value < 9.995 ? 2 : 1, value);
    return words_of("%.3g", value);
}

struct words counted(size_t count, const char *noun)
{
    return words_of("%s %s%s", count_words(count).text, noun, count == 1 ? "" : "s");
}

struct words bytes_words(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return words_of("%.4g %s", bytes, units[unit]);
}

struct words date_words(double seconds, const char *format)
{
    static const double YEAR_10000 = 253402300800;
    struct words words = {""};
    if (seconds > 0 && seconds < YEAR_10000)
        strftime(words.text, sizeof words.text, format,
                 gmtime_r(&(time_t){(time_t)seconds}, &(struct tm){0}));
    return words;
}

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
