/*
 * Copies between the GPU and pinned host memory, which lies where the worker runs: beside the GPU.
 * Short untimed copies go before and after each timed one. They wake the link, and keep it busy
 * while the other direction and the other GPUs are timed.
 */
#include "checks/host_bandwidth.h"

#include "checks/bench.h"
#include "checks/buffer.h"
#include "run/rig.h"

enum {
    COPY_BYTES = 64 << 20,
    COPY_SHARE = 64,
    FILLERS_PER_COPY = 4,
    FILLERS_ALONE = 1,
    FILLERS_TOGETHER = 32, /* the workers start some milliseconds apart */
    ROUNDS = 3,
    UPLOAD_SEED = 100,
};

struct trial {
    bool up, down;
    enum metric_id alone, together;
};

static const struct trial trials[] = {
    {true, false, METRIC_H2D, METRIC_H2D_TOGETHER},
    {false, true, METRIC_D2H, METRIC_D2H_TOGETHER},
    {true, true, METRIC_BIDIRECTIONAL, METRIC_BIDIRECTIONAL_TOGETHER},
};

/* Both sides hold what goes up, what comes down, and the fillers, in that order. */
struct copies {
    struct bench *bench;
    struct lane *up, down;
    CUdeviceptr device;
    int fillers;
};

static char *host;
static size_t bytes;

static size_t side_bytes(void)
{
    return 2 * bytes + bytes / FILLERS_PER_COPY;
}

static int pin(const struct bench *bench)
{
    if (host)
        return 0;
    void *memory;
    bytes = bench_size(bench, COPY_BYTES, COPY_SHARE);
    if (CU(cuMemHostAlloc, &memory, side_bytes(), 0) < 0)
        return call_explain("asked for %zu bytes of pinned host memory", side_bytes());
    host = memory;
    pattern_fill_host(host, bytes, UPLOAD_SEED);
    return 0;
}

void host_bandwidth_prepare(struct bench *bench)
{
    pin(bench);
    struct failure dropped = call_take_failure();
    layout_release(&failure_layout, &dropped);
}

static int copy(struct copies *copies, bool up, size_t offset, size_t size)
{
    CUdeviceptr device = copies->device + offset;
    return up ? CU(cuMemcpyHtoDAsync, device, host + offset, size, copies->up->stream)
              : CU(cuMemcpyDtoHAsync, host + offset, device, size, copies->down.stream);
}

static int queue_fillers(struct copies *copies, const struct trial *trial)
{
    for (int i = 0; i < copies->fillers; i++)
        if ((trial->up && copy(copies, true, 2 * bytes, bytes / FILLERS_PER_COPY) < 0) ||
            (trial->down && copy(copies, false, 2 * bytes, bytes / FILLERS_PER_COPY) < 0))
            return -1;
    return 0;
}

static int queue_timed_copy(struct copies *copies, bool up)
{
    struct lane *lane = up ? copies->up : &copies->down;
    if (lane_start_timer(lane) < 0 || copy(copies, up, up ? 0 : bytes, bytes) < 0)
        return -1;
    return lane_stop_timer(lane);
}

/* What comes down has a new pattern each time, so the last one's serves as poison. */
static int run_round(struct copies *copies, const struct trial *trial)
{
    static word seed = UPLOAD_SEED;
    struct lane *up = copies->up;
    struct result *result = &copies->bench->measured.result;
    if (buffer_poison(up, copies->device, bytes) < 0 ||
        buffer_fill(up, copies->device + bytes, bytes, ++seed) < 0 ||
        buffer_verify(up, copies->device + bytes, bytes, seed, "a copy's source", result) < 0)
        return -1;
    if (queue_fillers(copies, trial) < 0 || (trial->up && queue_timed_copy(copies, true) < 0) ||
        (trial->down && queue_timed_copy(copies, false) < 0) || queue_fillers(copies, trial) < 0 ||
        lane_wait(up) < 0 || lane_wait(&copies->down) < 0)
        return -1;
    if (trial->down)
        pattern_verify_host(host + bytes, bytes, seed, "GPU to host", result);
    return trial->up ? buffer_verify(up, copies->device, bytes, UPLOAD_SEED, "host to GPU", result)
                     : 0;
}

static int add_rate(struct lane *lane, double *gb_s)
{
    double seconds;
    if (lane_read_timers(lane, &seconds) < 0)
        return -1;
    *gb_s += (double)bytes / seconds / 1e9;
    return 0;
}

static int measure(struct copies *copies, const struct trial *trial, int rounds,
                   enum metric_id metric)
{
    for (int round = 0; round < rounds; round++)
        if (run_round(copies, trial) < 0)
            return -1;
    double gb_s = 0;
    if ((trial->up && add_rate(copies->up, &gb_s) < 0) ||
        (trial->down && add_rate(&copies->down, &gb_s) < 0))
        return -1;
    bench_record(copies->bench, metric, gb_s);
    return 0;
}

/* {"together": N} is that one trial, while the other GPUs do the same. */
static int follow_order(struct copies *copies, const json_t *order)
{
    const json_t *together = json_object_get(order, "together");
    if (together) {
        const struct trial *trial = &trials[json_integer_value(together)];
        copies->fillers = (int)bench_scale(copies->bench, FILLERS_TOGETHER);
        return measure(copies, trial, ROUNDS, trial->together);
    }
    int rounds = json_object_get(order, "again") ? 1 : ROUNDS;
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        if (measure(copies, &trials[i], rounds, trials[i].alone) < 0)
            return -1;
    return 0;
}

static int run(struct bench *bench, const json_t *order, json_t *answer)
{
    (void)answer;
    if (pin(bench) < 0)
        return -1;
    struct copies copies = {.bench = bench, .up = &bench->lane, .fillers = FILLERS_ALONE};
    bool failed = lane_open(&copies.down) < 0 ||
                  buffer_allocate(&copies.device, side_bytes()) < 0 ||
                  buffer_poison(copies.up, copies.device, side_bytes()) < 0 ||
                  follow_order(&copies, order) < 0;
    buffer_free(copies.device);
    lane_close(&copies.down);
    return failed ? -1 : 0;
}

static void conduct(struct rig *rig)
{
    rig_run_in_turn(rig, CHECK_HOST_BANDWIDTH, NULL);
    for (int i = 0; rig->stations.count > 1 && i < (int)COUNT_OF(trials); i++)
        rig_run_together(rig, CHECK_HOST_BANDWIDTH, json_pack("{si}", "together", i));
}

const struct check check_host_bandwidth = {
    .run = run, .conduct = conduct, .heavy = true, .timed = true};
