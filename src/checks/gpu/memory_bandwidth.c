/* The speed of device memory, by vector add on arrays far larger than the L2 cache. */
#include "checks/gpu/context.h"
#include "checks/gpu/vectors.h"

static const size_t ARRAY_BYTES = (size_t)2 << 30;

enum {
    ARRAY_SHARE = 32,
    ROUNDS = 3,
};

static int measure(struct bench *bench, struct vector_arguments *vectors, size_t bytes)
{
    struct lane *lane = &bench->lane;
    double seconds;
    for (int round = 0; round < ROUNDS; round++)
        if (vectors_add(vectors, lane, "vector add", true) < 0)
            return -1;
    if (lane_read_timers(lane, &seconds) < 0 || lane_collect(lane, &bench->measured.result) < 0)
        return -1;
    bench_record(bench, METRIC_MEMORY, 3 * (double)bytes / seconds / 1e9);
    return 0;
}

static int run(struct bench *bench, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    struct vector_arguments vectors;
    size_t bytes = bench_size(bench, ARRAY_BYTES, ARRAY_SHARE);
    int status = vectors_create(&vectors, &bench->lane, bytes, 2);
    if (status == 0)
        status = measure(bench, &vectors, bytes);
    vectors_release(&vectors);
    return status;
}

const struct check check_memory_bandwidth = {.run = run, .heavy = true, .timed = true};
