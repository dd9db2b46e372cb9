/* How much memory the checks take, and how much work they do. Declared in bench.h. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "checks/gpu/context.h"

static const double MIB = 1 << 20, GIB = 1 << 30;

enum {
    SIZE_ALIGNMENT = 4096
};

static double host_available_bytes(void)
{
    static const char key[] = "MemAvailable:";
    char *text = file_read_text("/proc/meminfo");
    const char *line = text ? strstr(text, key) : NULL;
    double bytes = line ? strtod(line + strlen(key), NULL) * 1024 : INFINITY;
    free(text);
    return bytes;
}

static void cap(struct room *room, double bytes, const char *reason)
{
    if (bytes >= (double)room->bytes)
        return;
    room->bytes = (size_t)bytes;
    room->headroom_reason = reason;
}

int context_room(const struct check_context *context, struct room *room)
{
    *room = (struct room){0};
    if (gpu_ops.available_memory(&room->free_bytes) < 0)
        return -1;
    /* The driver needs a little for itself, page tables above all. */
    double free_bytes = (double)room->free_bytes;
    room->bytes = (size_t)(free_bytes - fmin(free_bytes / 256, 128 * MIB));

    const struct inventory *inventory = &context->measured.inventory;
    if (inventory->host_manages_memory)
        cap(room, 0.95 * free_bytes, "the operating system manages this GPU's memory");
    if (inventory->drives_display)
        cap(room, free_bytes - fmin(free_bytes / 4, GIB), "the GPU drives a display");
    if (inventory->integrated)
        cap(room, fmin(free_bytes, host_available_bytes()) / 2, "the GPU shares the host's memory");
    if (context->settings.memory_limit_bytes > 0)
        cap(room, context->settings.memory_limit_bytes, "the run has a memory limit");
    return 0;
}

size_t size_within(double memory, size_t most, size_t share)
{
    return MIN(most, MAX((size_t)memory / share / SIZE_ALIGNMENT, 1) * SIZE_ALIGNMENT);
}

size_t context_size(const struct check_context *context, size_t most, size_t share)
{
    double memory = context->measured.inventory.memory_bytes.value;
    if (context->settings.memory_limit_bytes > 0)
        memory = fmin(memory, context->settings.memory_limit_bytes);
    return size_within(memory, most, share);
}

unsigned context_scale(const struct check_context *context, unsigned full)
{
    return (unsigned)ceil(full * fmin(context->measured.inventory.memory_bytes.value / GIB, 1));
}
