#include "checks/link/operation.h"

#include "checks/gpu/stream.h"

/*
 * A rank's word is base + rank x step, so the sum over any number of ranks is known at once. Sums
 * of unsigned words wrap, and are exact in any order.
 */
static uint32_t base_of(uint32_t seed, size_t index)
{
    uint32_t mixed = ((uint32_t)index + seed * 0x85ebca6bU) * 0x9e3779b1U;
    return mixed ^ mixed >> 15;
}

static uint32_t step_of(uint32_t base)
{
    return base >> 7 | 1;
}

/* `bases` x base + `steps` x step, for the words from `first` on. */
struct source {
    uint32_t bases, steps;
    size_t first;
};

static uint32_t word_at(uint32_t seed, struct source source, size_t offset)
{
    uint32_t base = base_of(seed, source.first + offset);
    return source.bases * base + source.steps * step_of(base);
}

static int sender_of(const struct operation *operation)
{
    return operation->kind - OPERATION_SEND_FIRST;
}

size_t operation_input_words(const struct operation *operation)
{
    return operation->share * (operation->kind == COLLECTIVE_ALL_GATHER ? 1 : operation->ranks);
}

size_t operation_output_words(const struct operation *operation)
{
    if (operation->rank == sender_of(operation))
        return 0;
    return operation->share * (operation->kind == COLLECTIVE_REDUCE_SCATTER ? 1 : operation->ranks);
}

void operation_fill(const struct operation *operation, uint32_t *input)
{
    struct source own = {1, operation->rank, 0};
    size_t words = operation_input_words(operation);
    for (size_t i = 0; i < words; i++)
        input[i] = word_at(operation->seed, own, i);
}

/* Where this share of the output comes from. */
static struct source source_of(const struct operation *operation, size_t part)
{
    uint32_t ranks = operation->ranks, rank_sum = (uint32_t)((uint64_t)ranks * (ranks - 1) / 2);
    size_t own = operation->rank * operation->share, same = part * operation->share;
    switch (operation->kind) {
    case COLLECTIVE_ALL_REDUCE:
        return (struct source){ranks, rank_sum, same};
    case COLLECTIVE_REDUCE_SCATTER:
        return (struct source){ranks, rank_sum, own};
    case COLLECTIVE_ALL_GATHER:
        return (struct source){1, part, 0};
    case COLLECTIVE_ALL_TO_ALL:
        return (struct source){1, part, own};
    default:
        return (struct source){1, sender_of(operation), same};
    }
}

void operation_verify(const struct operation *operation, const uint32_t *output,
                      struct result *result)
{
    struct error_tally tally = {0};
    size_t share = operation->share, parts = operation_output_words(operation) / share;
    for (size_t part = 0; part < parts; part++) {
        struct source source = source_of(operation, part);
        for (size_t i = 0; i < share; i++) {
            size_t at = part * share + i;
            uint32_t expected = word_at(operation->seed, source, i);
            if (output[at] != expected)
                tally_note(&tally, at * sizeof expected, expected, output[at]);
        }
    }
    tally_report(&tally, "received", result);
}

double collective_bus_gb_s(enum collective_kind kind, int ranks, double bytes, double seconds)
{
    double passes = kind == COLLECTIVE_ALL_REDUCE ? 2 : 1;
    return bytes / seconds / 1e9 * passes * (ranks - 1) / ranks;
}
