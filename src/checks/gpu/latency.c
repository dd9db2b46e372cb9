/* The round trip of a tiny kernel and of a tiny copy: each is queued, and then waited for. */
#include "checks/gpu/buffer.h"
#include "checks/gpu/context.h"

enum {
    BATCHES = 5,
    TRIPS_PER_BATCH = 20,
    TRIPS = BATCHES * TRIPS_PER_BATCH,
    TRIP_WORDS = BUFFER_ALIGNMENT / sizeof(word),
    ALL_BYTES = TRIPS * BUFFER_ALIGNMENT,
    SEED = 3,
};

/* Each trip brings its own piece of a pattern into the stream's scratch memory. */
typedef int trip_function(struct gpu_stream *stream, const word *pinned, size_t first_word);

static int launch_trip(struct gpu_stream *stream, const word *pinned, size_t first_word)
{
    (void)pinned;
    struct sweep_arguments fill = {.words = stream->scratch + first_word * sizeof(word),
                                   .pairs = 1,
                                   .first_index = first_word,
                                   .next = pattern_seeded(SEED),
                                   .write = true};
    return stream_sweep(stream, &fill) < 0 ? -1 : stream_wait(stream);
}

static int copy_trip(struct gpu_stream *stream, const word *pinned, size_t first_word)
{
    return stream_upload(stream, stream->scratch + first_word * sizeof(word), pinned + first_word,
                         BUFFER_ALIGNMENT);
}

static int measure(struct check_context *context, trip_function *trip, const word *pinned,
                   enum metric_id metric, const char *what)
{
    struct gpu_stream *stream = &context->stream;
    if (buffer_poison(stream, stream->scratch, ALL_BYTES) < 0)
        return -1;
    for (size_t i = 0; i < TRIPS; i++)
        if ((i % TRIPS_PER_BATCH == 0 && stream_start_timer(stream) < 0) ||
            trip(stream, pinned, i * TRIP_WORDS) < 0 ||
            ((i + 1) % TRIPS_PER_BATCH == 0 && stream_stop_timer(stream) < 0))
            return -1;
    double seconds;
    if (stream_read_timers(stream, &seconds) < 0 ||
        buffer_verify(stream, stream->scratch, ALL_BYTES, SEED, what, &context->measured.result) <
            0)
        return -1;
    context_record(context, metric, seconds / TRIPS_PER_BATCH * 1e6);
    return 0;
}

static int on_worker(struct check_context *context)
{
    word *pinned = gpu_ops.pin(ALL_BYTES);
    if (!pinned)
        return -1;
    pattern_fill_host(pinned, ALL_BYTES, SEED);
    bool failed =
        measure(context, launch_trip, pinned, METRIC_LAUNCH_LATENCY, "tiny kernels") < 0 ||
        measure(context, copy_trip, pinned, METRIC_COPY_LATENCY, "tiny copies") < 0;
    gpu_ops.unpin(pinned);
    return failed ? -1 : 0;
}

const struct check check_latency = {.on_worker = on_worker};
