/* A worker's GPU, and what its checks share. */
#pragma once

#include "checks/check.h"
#include "checks/gpu/stream.h"
#include "checks/measured.h"
#include "model/settings.h"

struct check_context {
    char *uuid;
    struct settings settings;
    struct measured measured;
    /* Set by the context check. */
    int device;
    int capability; /* 86 for 8.6 */
    struct device_context *device_context;
    struct gpu_stream stream;
    void *states[CHECK_COUNT]; /* see context_state() */
    json_t *sent_inventory, *sent_coverage;
};

/* Answers with a struct view. The order may have "warm_up", as for gpu_ops.enumerate(). */
json_t *enumerator_task(const json_t *order);

/* Task "check": runs one order of one check. */
json_t *context_task(const json_t *order);

/* What a check keeps between orders: `size` bytes, zeroed at first, that last until exit. */
void *context_state(struct check_context *context, enum check_id check, size_t size);

/* The device memory that a check may take. */
struct room {
    size_t free_bytes, bytes;
    const char *headroom_reason; /* why more than the driver needs is left free, or NULL */
};

int context_room(const struct check_context *context, struct room *room);

/* A buffer's size: `most`, or one part in `share` of the device's memory if that is less. */
size_t context_size(const struct check_context *context, size_t most, size_t share);
size_t size_within(double memory, size_t most, size_t share);

/* An amount of work: `full` on a GPU of 1 GiB or more, and in proportion on less, but never 0. */
unsigned context_scale(const struct check_context *context, unsigned full);

/* Sets a figure of this order, unless data was wrong: the speed of a wrong answer means nothing. */
void context_record(struct check_context *context, enum metric_id metric, double value);
