#pragma once

#include <primitives.h>

PORTABLE void sm_compare(struct sm_report *report, enum sm_unit unit, word expected, word got)
{
    got = computed_by(unit, got);
    struct sm_errors *errors = &report->units[unit];
    if (got != expected && atomic_add(&errors->count, 1) == 0) {
        errors->expected = expected;
        errors->got = got;
    }
}

/* Each word is read by another thread than wrote it. */
PORTABLE void test_shared_memory(struct sm_report *report, struct pattern pattern)
{
    word *words = (word *)shared_memory();
    unsigned count = shared_bytes() / sizeof(word);
    for (unsigned i = thread_index(); i < count; i += block_threads())
        words[count - 1 - i] = pattern_word(pattern, count - 1 - i);
    block_barrier();
    for (unsigned i = thread_index(); i < count; i += block_threads())
        sm_compare(report, UNIT_SHARED_MEMORY, pattern_word(pattern, i), words[i]);
    block_barrier();
}

#ifdef HAS_TENSOR_CORES
PORTABLE word tensor_answer(word seed, unsigned tiles)
{
    struct tile *tile = (struct tile *)shared_memory() + thread_index() / WARP_THREADS;
    unsigned lane = thread_index() % WARP_THREADS;
    word answer = 0;
    for (unsigned number = 0; number < tiles; number++) {
        for (unsigned i = lane; i < TILE_SIZE; i += WARP_THREADS)
            for (unsigned factor = 0; factor < 2; factor++)
                tile_set(tile, factor, i, tensor_element(seed, number, factor, i));
        warp_barrier();
        tile_multiply(tile);
        warp_barrier();
        for (unsigned i = lane; i < TILE_SIZE; i += WARP_THREADS)
            answer += tensor_digest(i, tile->product[i]);
    }
    return warp_sum(answer);
}
#endif

/* A block takes all the shared memory that it may, which spreads the blocks over the SMs. */
BLOCK_KERNEL(SM_THREADS) sm_test(struct sm_arguments in)
{
    unsigned sm = sm_id(), stream = thread_index() % SM_STREAMS;
    struct sm_report *report = AT(struct sm_report, in.reports) + sm % SM_LIMIT;
#pragma unroll
    for (int i = 0; i < SCALAR_UNITS; i++) {
        enum sm_unit unit = (enum sm_unit)i;
        sm_compare(report, unit, in.answers[unit][stream],
                   scalar_answer(unit, in.seed, stream, in.rounds));
    }
    test_shared_memory(report, pattern_seeded(in.seed));
    test_shared_memory(report, pattern_inverse(pattern_seeded(in.seed)));
#ifdef HAS_TENSOR_CORES
    sm_compare(report, UNIT_TENSOR, in.tensor_answer,
               tensor_answer(in.seed, tensor_tiles(in.rounds)));
#endif
    /* Preemption can move a block. */
    if (thread_index() == 0 && sm_id() == sm)
        atomic_add(&report->blocks, 1);
}

/* A block has one thread. */
BLOCK_KERNEL(1) read_cycles(struct cycles_arguments in)
{
    AT(word, in.counts)[sm_id() % SM_LIMIT] = sm_cycles();
}
