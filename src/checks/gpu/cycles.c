#include "checks/gpu/cycles.h"

#include <math.h>
#include <stdlib.h>

#include "base/statistics.h"
#include "checks/gpu/buffer.h"

enum {
    READING_BYTES = SM_LIMIT * sizeof(word)
};

int cycles_create(struct cycle_counter *counter, struct gpu_stream *stream, unsigned sms,
                  size_t spans)
{
    size_t bytes = 2 * spans * READING_BYTES;
    *counter = (struct cycle_counter){.stream = stream, .sms = sms};
    if (buffer_allocate(&counter->readings, bytes) < 0)
        return -1;
    return gpu_ops.queue_memset(counter->readings, 0, bytes, stream->handle);
}

void cycles_release(struct cycle_counter *counter)
{
    gpu_ops.release(counter->readings);
    *counter = (struct cycle_counter){0};
}

int cycles_mark(struct cycle_counter *counter)
{
    struct cycles_arguments in = {counter->readings + counter->count++ * READING_BYTES};
    return gpu_ops.launch(counter->stream->kernels[KERNEL_READ_CYCLES], counter->sms, 1, 0, &in,
                          counter->stream->handle);
}

/* The GPU places blocks as it likes, so a reading may miss some SMs. Gives 0 if it missed all. */
static double mean_span(const word *before, const word *after)
{
    double sum = 0, sms = 0;
    for (int sm = 0; sm < SM_LIMIT; sm++)
        if (before[sm] && after[sm] >= before[sm]) {
            sum += (double)(after[sm] - before[sm]);
            sms++;
        }
    return sum / fmax(sms, 1);
}

int cycles_read(struct cycle_counter *counter, double *cycles)
{
    word *counts = xcalloc(counter->count, READING_BYTES);
    int status =
        stream_download(counter->stream, counts, counter->readings, counter->count * READING_BYTES);
    LIST(double) spans = {0};
    for (size_t i = 0; i + 1 < counter->count; i += 2) {
        double span = mean_span(counts + i * SM_LIMIT, counts + (i + 1) * SM_LIMIT);
        if (span > 0)
            *LIST_ADD(spans) = span;
    }
    *cycles = spans.count ? sort_for_lower_median(spans.at, spans.count) : NAN;
    free(spans.at);
    free(counts);
    return status;
}
