/* As much device memory as may be had, tested as one range of offsets. */
#pragma once

#include "checks/bench.h"

struct chunk {
    CUdeviceptr address;
    size_t offset, bytes;
};

struct arena {
    LIST(struct chunk) chunks;
    size_t bytes;
};

/* Takes what bench_room() allows, or nearly. The arena must be released after a failure too. */
int arena_claim(struct arena *arena, const struct room *room);
void arena_release(struct arena *arena);

/* For an arena that has been swept. */
void arena_record_coverage(const struct arena *arena, const struct room *room,
                           struct coverage *coverage);

/* Verifies one pattern, writes the next, or does both. */
struct pass {
    const struct pattern *expected; /* or NULL */
    const struct pattern *next;     /* or NULL */
    const char *what;               /* names what differs from `expected` */
    bool descending;
};

/* Queue the pass; lane_collect() has its findings. The second keeps to a range of offsets. */
int arena_sweep(const struct arena *arena, struct lane *lane, struct pass pass);
int arena_sweep_part(const struct arena *arena, struct lane *lane, struct pass pass, size_t begin,
                     size_t end);
