/* A worker's GPU, and what its checks share. */
#pragma once

#include "checks/check.h"
#include "checks/gpu/stream.h"

struct check_context {
    struct check_setup setup;
    struct measured measured;

    /* Of the current order. The two pointers are to the structs that the check names. */
    bool again;
    const void *order;
    void *answer;
    /* Set by the context check. */
    int device;
    int capability; /* 86 for 8.6 */
    struct device_context *device_context;
    struct gpu_stream stream;
    void *states[CHECK_COUNT]; /* see context_state() */
};

/* The handler of a struct check_order. */
void context_run_check(void *check_context, const void *check_order, void *measured);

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
