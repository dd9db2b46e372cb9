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

static int queue_passes(const struct arena *arena, struct gpu_stream *stream)
{
    struct pattern held = pattern_number(0);
    if (arena_sweep(arena, stream, (struct pass){.next = &held}) < 0)
        return -1;
    size_t last = COUNT_OF(pattern_names) - 1;
    for (size_t i = 0; i < last; i++) {
        struct pattern next = pattern_number(i + 1);
        struct pass pass = {.expected = &held, .next = &next, .what = pattern_names[i]};
        if (stream_start_timer(stream) < 0 || arena_sweep(arena, stream, pass) < 0 ||
            stream_stop_timer(stream) < 0)
            return -1;
        held = next;
    }
    return arena_sweep(arena, stream,
                       (struct pass){.expected = &held, .what = pattern_names[last]});
}

static int sweep(struct check_context *context, const struct arena *arena)
{
    double seconds;
    if (queue_passes(arena, &context->stream) < 0 || stream_sleep(&context->stream) < 0 ||
        stream_read_timers(&context->stream, &seconds) < 0 ||
        stream_collect(&context->stream, &context->measured.result) < 0)
        return -1;
    context_record(context, METRIC_SWEEP, 2 * (double)arena->bytes / seconds / 1e9);
    return 0;
}

static int on_worker(struct check_context *context, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    struct arena arena;
    int status = arena_claim(&arena, context, 0) < 0 ? -1 : sweep(context, &arena);
    if (status == 0)
        arena_record_sweep(&arena, &context->measured.coverage);
    arena_release(&arena);
    return status;
}

const struct check check_memory_sweep = {.on_worker = on_worker, .heavy = true};
