/* Counts the SM cycles that queued work takes, from the SMs' own counters. */
#pragma once

#include "checks/gpu/stream.h"

struct cycle_counter {
    struct gpu_stream *stream;
    unsigned sms;
    device_address readings;
    size_t count; /* of readings so far */
};

/* With room for that many spans. It must be released after a failure too. */
int cycles_create(struct cycle_counter *counter, struct gpu_stream *stream, unsigned sms,
                  size_t spans);
void cycles_release(struct cycle_counter *counter);

/* Queues a reading. Each two make a span. */
int cycles_mark(struct cycle_counter *counter);

/* Waits, and gives the median of the spans; NAN if no SM was read at both ends of any. */
int cycles_read(struct cycle_counter *counter, double *cycles);
