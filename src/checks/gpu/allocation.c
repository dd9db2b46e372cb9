/* Allocations from 20 bytes up to all free memory, each proved usable at both ends. */
#include "checks/gpu/arena.h"
#include "checks/gpu/buffer.h"

enum {
    SMALLEST_BYTES = 20,
    GROWTH = 16,
    END_BYTES = 16,
};

/* Sends a pattern there and back, and then its inverse. It needs no kernel and no tally. */
static int probe(struct bench *bench, struct chunk part, const char *what)
{
    struct error_tally tally = {0};
    word sent[LANE_BYTES / sizeof(word)], back[LANE_BYTES / sizeof(word)] = {0};
    size_t count = part.bytes / sizeof(word);
    pattern_fill_host(sent, part.bytes, part.offset);
    for (int side = 0; side < 2; side++) {
        if (lane_upload(&bench->lane, part.address, sent, part.bytes) < 0 ||
            lane_download(&bench->lane, back, part.address, part.bytes) < 0)
            return -1;
        for (size_t i = 0; i < count; i++) {
            tally_note(&tally, part.offset + i * sizeof(word), sent[i], back[i]);
            sent[i] = ~sent[i];
        }
    }
    tally_report(&tally, what, &bench->measured.result);
    return 0;
}

/* No sweep reaches it, and a bad bit there would pass for a wrong sum. */
static int probe_own_memory(struct bench *bench)
{
    struct chunk own = {.address = bench->lane.scratch, .bytes = LANE_BYTES};
    return probe(bench, own, "the checks' own memory") < 0 ? -1 : lane_forget(&bench->lane);
}

static int probe_ends(struct bench *bench, struct chunk chunk)
{
    const size_t ends[] = {0, chunk.bytes - END_BYTES};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        struct chunk end = {chunk.address + ends[i], chunk.offset + ends[i], END_BYTES};
        if (probe(bench, end, "the ends of an allocation") < 0)
            return -1;
    }
    return 0;
}

static int try_size(struct bench *bench, size_t bytes)
{
    struct chunk chunk = {.bytes = bytes};
    int status = buffer_allocate(&chunk.address, bytes) < 0 ? -1 : probe_ends(bench, chunk);
    buffer_free(chunk.address);
    return status;
}

static int try_everything(struct bench *bench)
{
    struct arena arena;
    int status = arena_claim(&arena, bench, 0);
    for (size_t i = 0; i < arena.chunks.count && status == 0; i++)
        status = probe_ends(bench, arena.chunks.at[i]);
    if (status == 0) {
        arena_record_room(&arena, &bench->measured.coverage);
        bench->measured.coverage.allocated_bytes = fact_of((double)arena.bytes);
    }
    /* The sweep comes next. */
    if (status == 0 && bench->settings.wanted[CHECK_MEMORY_SWEEP])
        arena_hand_on(&arena);
    else
        arena_release(&arena);
    return status;
}

static int run(struct bench *bench, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    struct room room;
    if (probe_own_memory(bench) < 0 || bench_room(bench, &room) < 0)
        return -1;
    for (size_t bytes = SMALLEST_BYTES; bytes <= room.bytes / 2; bytes *= GROWTH)
        if (try_size(bench, bytes) < 0)
            return -1;
    return try_everything(bench);
}

const struct check check_allocation = {.run = run, .heavy = true};
