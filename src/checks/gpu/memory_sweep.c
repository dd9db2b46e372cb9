/*
 * Four address-dependent patterns and their inverses over all free memory. Each pass verifies one
 * and writes the next. All passes ascend, so every word has left the L2 cache before it is read.
 */
#include "checks/gpu/arena.h"

static const char *const pattern_names[] = {"pattern 1", "pattern 2", "pattern 3", "pattern 4",
                                            "pattern 5", "pattern 6", "pattern 7", "pattern 8"};

static struct pattern pattern_number(size_t number)
{
    static const struct pattern own_offset = {.kind = PATTERN_LINEAR, .step = sizeof(word)};
    struct pattern pattern = number < 2 ? own_offset : pattern_seeded(number / 2);
    return number % 2 ? pattern_inverse(pattern) : pattern;
}

static int queue_passes(const struct arena *arena, struct lane *lane)
{
    struct pattern held = pattern_number(0);
    if (arena_sweep(arena, lane, (struct pass){.next = &held}) < 0)
        return -1;
    size_t last = COUNT_OF(pattern_names) - 1;
    for (size_t i = 0; i < last; i++) {
        struct pattern next = pattern_number(i + 1);
        struct pass pass = {.expected = &held, .next = &next, .what = pattern_names[i]};
        if (lane_start_timer(lane) < 0 || arena_sweep(arena, lane, pass) < 0 ||
            lane_stop_timer(lane) < 0)
            return -1;
        held = next;
    }
    return arena_sweep(arena, lane, (struct pass){.expected = &held, .what = pattern_names[last]});
}

static int sweep(struct bench *bench, const struct arena *arena)
{
    double seconds;
    if (queue_passes(arena, &bench->lane) < 0 || lane_doze(&bench->lane) < 0 ||
        lane_read_timers(&bench->lane, &seconds) < 0 ||
        lane_collect(&bench->lane, &bench->measured.result) < 0)
        return -1;
    bench_record(bench, METRIC_SWEEP, 2 * (double)arena->bytes / seconds / 1e9);
    return 0;
}

static int run(struct bench *bench, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    struct arena arena;
    int status = arena_claim(&arena, bench, 0) < 0 ? -1 : sweep(bench, &arena);
    if (status == 0)
        arena_record_sweep(&arena, &bench->measured.coverage);
    arena_release(&arena);
    return status;
}

const struct check check_memory_sweep = {.run = run, .heavy = true};
