/* Allocations from 20 bytes up to all free memory, each proved usable at both ends. */
#include "checks/arena.h"
#include "checks/buffer.h"

enum {
    SMALLEST_BYTES = 20,
    GROWTH = 16,
    PROBE_WORDS = 2,
};

static int probe_ends(struct bench *bench, struct chunk chunk)
{
    struct error_tally tally = {0};
    word sent[PROBE_WORDS], back[PROBE_WORDS] = {0};
    const size_t ends[] = {0, chunk.bytes - sizeof sent};
    for (size_t end = 0; end < COUNT_OF(ends); end++) {
        pattern_fill_host(sent, sizeof sent, chunk.bytes + end);
        if (lane_upload(&bench->lane, chunk.address + ends[end], sent, sizeof sent) < 0 ||
            lane_download(&bench->lane, back, chunk.address + ends[end], sizeof back) < 0)
            return -1;
        for (size_t i = 0; i < PROBE_WORDS; i++)
            tally_note(&tally, chunk.offset + ends[end] + i * sizeof(word), sent[i], back[i]);
    }
    tally_report(&tally, "the ends of an allocation", &bench->measured.result);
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
    struct room room;
    struct arena arena = {0};
    int status = bench_room(bench, &room) < 0 ? -1 : arena_claim(&arena, &room);
    for (size_t i = 0; i < arena.chunks.count && status == 0; i++)
        status = probe_ends(bench, arena.chunks.at[i]);
    arena_release(&arena);
    return status;
}

static int run(struct bench *bench, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    struct room room;
    if (bench_room(bench, &room) < 0)
        return -1;
    for (size_t bytes = SMALLEST_BYTES; bytes <= room.bytes / 2; bytes *= GROWTH)
        if (try_size(bench, bytes) < 0)
            return -1;
    /* The sweep begins with the same claim, and would wait for the driver to scrub this one. */
    return bench->settings.wanted[CHECK_MEMORY_SWEEP] ? 0 : try_everything(bench);
}

const struct check check_allocation = {.run = run, .heavy = true};
