/* Tests of all free memory: a quick sweep, and the classic families of patterns. */
#include <sys/param.h>

#include "checks/gpu/arena.h"
#include "checks/gpu/buffer.h"

enum {
    WALK_BITS = 32, /* the bit walks in both halves of a word */
    RANDOM_ROUNDS = 4,
    BLOCK_MOVES = 4,
    EVICTION_BYTES = 1 << 30, /* far more than any L2 cache */
    RETENTION_PAUSES = 30,
    PAUSE_NANOSECONDS = 100 * 1000 * 1000, /* short enough for a display's watchdog */
};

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
    if (queue_passes(arena, &context->stream) < 0 || stream_wait_blocking(&context->stream) < 0 ||
        stream_read_timers(&context->stream, &seconds) < 0 ||
        stream_collect(&context->stream, &context->measured.result) < 0)
        return -1;
    context_record(context, METRIC_SWEEP, 2 * (double)arena->bytes / seconds / 1e9);
    return 0;
}

/*
 * The memory-sweep check: four address-dependent patterns and their inverses. Each pass verifies
 * one and writes the next. All passes ascend, so every word has left the L2 cache before it is
 * read.
 */
static int sweep_memory(struct check_context *context)
{
    struct arena arena;
    int status = arena_claim(&arena, context, 0) < 0 ? -1 : sweep(context, &arena);
    if (status == 0)
        arena_record_sweep(&arena, &context->measured.coverage);
    arena_release(&arena);
    return status;
}

const struct check check_memory_sweep = {.on_worker = sweep_memory};

struct pattern_test {
    struct check_context *context;
    struct arena arena;
    struct pattern held;
    const char *held_for; /* the family that wrote it; NULL if nothing is to be verified */
    bool descending;
};

/* The words written last will be read first, so they must be pushed out of the cache. */
static int reverse(struct pattern_test *test)
{
    size_t all = test->arena.bytes, bytes = MIN(all / 2, EVICTION_BYTES);
    size_t begin = test->descending ? all - bytes : 0;
    test->descending = !test->descending;
    if (!test->held_for)
        return 0;
    struct pass pass = {.expected = &test->held, .what = test->held_for};
    return arena_sweep_part(&test->arena, &test->context->stream, pass, begin, begin + bytes);
}

/* Verifies what the memory holds, and writes `next` unless that is NULL. */
static int step(struct pattern_test *test, const struct pattern *next, const char *family)
{
    struct gpu_stream *stream = &test->context->stream;
    struct pass pass = {test->held_for ? &test->held : NULL, next, test->held_for,
                        test->descending};
    if (arena_sweep(&test->arena, stream, pass) < 0)
        return -1;
    test->held = next ? *next : test->held;
    test->held_for = next ? family : NULL;
    return stream_wait_blocking(stream) < 0
               ? -1
               : stream_collect(stream, &test->context->measured.result);
}

static int with_inverse(struct pattern_test *test, struct pattern pattern, const char *family)
{
    struct pattern inverse = pattern_inverse(pattern);
    return step(test, &pattern, family) < 0 ? -1 : step(test, &inverse, family);
}

static int walking_bits(struct pattern_test *test, const char *family)
{
    for (unsigned bit = 0; bit < context_scale(test->context, WALK_BITS); bit++)
        if (with_inverse(test, (struct pattern){.base = 0x100000001ULL << bit}, family) < 0)
            return -1;
    return 0;
}

/* A value, its inverse on the way up, and the value again on the way down. */
static int moving_inversions(struct pattern_test *test, const char *family)
{
    const word values[] = {0, 0x5555555555555555, 0x8080808080808080, scramble(1)};
    for (unsigned i = 0; i < context_scale(test->context, COUNT_OF(values)); i++) {
        struct pattern pattern = {.base = values[i]};
        if (with_inverse(test, pattern, family) < 0 || reverse(test) < 0 ||
            step(test, &pattern, family) < 0 || reverse(test) < 0)
            return -1;
    }
    return 0;
}

static int modulo(struct pattern_test *test, const char *family)
{
    for (unsigned remainder = 0; remainder < context_scale(test->context, PATTERN_MODULUS);
         remainder++)
        if (step(test, &(struct pattern){PATTERN_MODULO, scramble(2), remainder, 0}, family) < 0)
            return -1;
    return 0;
}

static int random_words(struct pattern_test *test, const char *family)
{
    for (unsigned round = 0; round < context_scale(test->context, RANDOM_ROUNDS); round++) {
        struct pattern pattern = pattern_seeded(round);
        pattern.kind = PATTERN_RANDOM;
        if (with_inverse(test, pattern, family) < 0)
            return -1;
    }
    return 0;
}

/* Copies one half of a chunk onto the other, where the pattern then stands shifted. */
static int move_half(struct pattern_test *test, const struct chunk *chunk, bool upward)
{
    struct gpu_stream *stream = &test->context->stream;
    size_t half = chunk->bytes / 2, from = upward ? 0 : half, to = half - from;
    struct pattern shifted = test->held;
    shifted.base += (from / sizeof(word) - to / sizeof(word)) * shifted.step;
    if (gpu_ops.queue_copy(chunk->address + to, chunk->address + from, half, stream->handle) < 0)
        return -1;
    struct pass pass = {.expected = &shifted, .next = &test->held, .what = test->held_for};
    return arena_sweep_part(&test->arena, stream, pass, chunk->offset + to,
                            chunk->offset + to + half);
}

static int block_move(struct pattern_test *test, const char *family)
{
    for (unsigned move = 0; move < context_scale(test->context, BLOCK_MOVES); move++) {
        struct pattern pattern = pattern_seeded(move);
        if (step(test, &pattern, family) < 0)
            return -1;
        LIST_EACH(const struct chunk, chunk, test->arena.chunks)
            if (move_half(test, chunk, move % 2 == 0) < 0)
                return -1;
    }
    return 0;
}

/* Each bit is left alone as a 0 and as a 1. */
static int retention(struct pattern_test *test, const char *family)
{
    struct gpu_stream *stream = &test->context->stream;
    struct idle_arguments pause = {PAUSE_NANOSECONDS};
    struct pattern pattern = {0};
    for (int side = 0; side < 2; side++, pattern = pattern_inverse(pattern)) {
        if (step(test, &pattern, family) < 0)
            return -1;
        for (int i = 0; i < RETENTION_PAUSES; i++)
            if (stream_launch(stream, KERNEL_IDLE, 1, &pause) < 0 ||
                stream_wait_blocking(stream) < 0)
                return -1;
    }
    return 0;
}

static const struct {
    const char *name;
    int (*run)(struct pattern_test *test, const char *family);
} families[] = {
    {"walking bits", walking_bits}, {"moving inversions", moving_inversions},
    {"modulo 20", modulo},          {"random words", random_words},
    {"block move", block_move},     {"retention", retention},
};

/* The memory-patterns check. */
static int run_families(struct check_context *context)
{
    struct pattern_test test = {.context = context};
    int status = arena_claim(&test.arena, context, 0);
    for (size_t i = 0; i < COUNT_OF(families) && status == 0; i++)
        status = families[i].run(&test, families[i].name);
    if (status == 0)
        status = step(&test, NULL, NULL);
    if (status == 0)
        arena_record_sweep(&test.arena, &context->measured.coverage);
    arena_release(&test.arena);
    return status;
}

const struct check check_memory_patterns = {.on_worker = run_families};
