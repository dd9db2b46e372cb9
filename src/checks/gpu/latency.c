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

/* Each trip brings its own piece of a pattern into the lane's scratch memory. */
typedef int trip_function(struct lane *lane, const word *pinned, size_t first_word);

static int launch_trip(struct lane *lane, const word *pinned, size_t first_word)
{
    (void)pinned;
    struct sweep_arguments fill = {.words = lane->scratch + first_word * sizeof(word),
                                   .pairs = 1,
                                   .first_index = first_word,
                                   .next = pattern_seeded(SEED),
                                   .write = true};
    return lane_sweep(lane, &fill) < 0 ? -1 : lane_wait(lane);
}

static int copy_trip(struct lane *lane, const word *pinned, size_t first_word)
{
    return lane_upload(lane, lane->scratch + first_word * sizeof(word), pinned + first_word,
                       BUFFER_ALIGNMENT);
}

static int measure(struct bench *bench, trip_function *trip, const word *pinned,
                   enum metric_id metric, const char *what)
{
    struct lane *lane = &bench->lane;
    if (buffer_poison(lane, lane->scratch, ALL_BYTES) < 0)
        return -1;
    for (size_t i = 0; i < TRIPS; i++)
        if ((i % TRIPS_PER_BATCH == 0 && lane_start_timer(lane) < 0) ||
            trip(lane, pinned, i * TRIP_WORDS) < 0 ||
            ((i + 1) % TRIPS_PER_BATCH == 0 && lane_stop_timer(lane) < 0))
            return -1;
    double seconds;
    if (lane_read_timers(lane, &seconds) < 0 ||
        buffer_verify(lane, lane->scratch, ALL_BYTES, SEED, what, &bench->measured.result) < 0)
        return -1;
    bench_record(bench, metric, seconds / TRIPS_PER_BATCH * 1e6);
    return 0;
}

static int run(struct bench *bench, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    word *pinned = buffer_pin(ALL_BYTES);
    if (!pinned)
        return -1;
    pattern_fill_host(pinned, ALL_BYTES, SEED);
    bool failed = measure(bench, launch_trip, pinned, METRIC_LAUNCH_LATENCY, "tiny kernels") < 0 ||
                  measure(bench, copy_trip, pinned, METRIC_COPY_LATENCY, "tiny copies") < 0;
    buffer_unpin(pinned);
    return failed ? -1 : 0;
}

const struct check check_latency = {.run = run, .timed = true};
