/* As much device memory as may be had, tested as one range of offsets. */
#pragma once

#include "checks/gpu/context.h"

struct chunk {
    device_address address;
    size_t offset, bytes;
};

struct arena {
    struct room room; /* when it was claimed */
    LIST(struct chunk) chunks;
    size_t bytes;
};

/*
 * Takes what context_room() allows, or nearly, less `spare_bytes` or a third if that is smaller.
 * The arena must be released after a failure too.
 */
int arena_claim(struct arena *arena, struct check_context *context, size_t spare_bytes);
void arena_release(struct arena *arena);

/* In place of a release: the next claim gets this memory, with no wait for the driver's scrub. */
void arena_keep(struct arena *arena, struct check_context *context);

/* Says what was free, and why some was left. */
void arena_record_room(const struct arena *arena, struct coverage *coverage);

/* The same, and that the whole arena has been swept. */
void arena_record_sweep(const struct arena *arena, struct coverage *coverage);

/* Verifies one pattern, writes the next, or does both. */
struct pass {
    const struct pattern *expected; /* or NULL */
    const struct pattern *next;     /* or NULL */
    const char *what;               /* names what differs from `expected` */
    bool descending;
};

/* Queue the pass; stream_collect() has its findings. The second keeps to a range of offsets. */
int arena_sweep(const struct arena *arena, struct gpu_stream *stream, struct pass pass);
int arena_sweep_part(const struct arena *arena, struct gpu_stream *stream, struct pass pass,
                     size_t begin, size_t end);
