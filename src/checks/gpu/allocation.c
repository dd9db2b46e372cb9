/* Allocations from 20 bytes up to all free memory, each proved usable at both ends. */
#include "checks/gpu/arena.h"
#include "checks/gpu/buffer.h"

enum {
    SMALLEST_BYTES = 20,
    GROWTH = 16,
    END_BYTES = 16,
};

/* Sends a pattern there and back, and then its inverse. It needs no kernel and no tally. */
static int round_trip(struct check_context *context, struct chunk part, const char *what)
{
    struct error_tally tally = {0};
    word sent[STREAM_BYTES / sizeof(word)], back[STREAM_BYTES / sizeof(word)] = {0};
    size_t count = part.bytes / sizeof(word);
    pattern_fill_host(sent, part.bytes, part.offset);
    for (int side = 0; side < 2; side++) {
        if (stream_upload(&context->stream, part.address, sent, part.bytes) < 0 ||
            stream_download(&context->stream, back, part.address, part.bytes) < 0)
            return -1;
        for (size_t i = 0; i < count; i++) {
            tally_note(&tally, part.offset + i * sizeof(word), sent[i], back[i]);
            sent[i] = ~sent[i];
        }
    }
    tally_report(&tally, what, &context->measured.result);
    return 0;
}

/* No sweep covers the scratch memory and tallies, where a bad bit would pass for a wrong sum. */
static int test_stream_memory(struct check_context *context)
{
    struct chunk own = {.address = context->stream.scratch, .bytes = STREAM_BYTES};
    return round_trip(context, own, "the checks' own memory") < 0 ? -1
                                                                  : stream_reset(&context->stream);
}

static int test_ends(struct check_context *context, struct chunk chunk)
{
    const size_t ends[] = {0, chunk.bytes - END_BYTES};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        struct chunk end = {chunk.address + ends[i], chunk.offset + ends[i], END_BYTES};
        if (round_trip(context, end, "the ends of an allocation") < 0)
            return -1;
    }
    return 0;
}

static int try_size(struct check_context *context, size_t bytes)
{
    struct chunk chunk = {.bytes = bytes};
    int status = buffer_allocate(&chunk.address, bytes) < 0 ? -1 : test_ends(context, chunk);
    gpu_ops.release(chunk.address);
    return status;
}

static int try_everything(struct check_context *context)
{
    struct arena arena;
    int status = arena_claim(&arena, context, 0);
    for (size_t i = 0; i < arena.chunks.count && status == 0; i++)
        status = test_ends(context, arena.chunks.at[i]);
    if (status == 0) {
        arena_record_room(&arena, &context->measured.coverage);
        context->measured.coverage.allocated_bytes = fact_of((double)arena.bytes);
    }
    /* The sweep comes next. */
    if (status == 0 && context->setup.settings.wanted[CHECK_MEMORY_SWEEP])
        arena_keep(&arena, context);
    else
        arena_release(&arena);
    return status;
}

static int on_worker(struct check_context *context)
{
    struct room room;
    if (test_stream_memory(context) < 0 || context_room(context, &room) < 0)
        return -1;
    for (size_t bytes = SMALLEST_BYTES; bytes <= room.bytes / 2; bytes *= GROWTH)
        if (try_size(context, bytes) < 0)
            return -1;
    return try_everything(context);
}

const struct check check_allocation = {.on_worker = on_worker};
