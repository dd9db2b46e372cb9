#include "checks/link/operation.h"
#include "unit.h"

enum {
    RANKS = 5,
    SHARE = 8,
    WORDS = RANKS * SHARE
};

/* What NCCL's manual says that each rank gets. */
static void perform(int kind, size_t rank, uint32_t inputs[RANKS][WORDS], uint32_t *output)
{
    for (size_t from = 0; from < RANKS; from++)
        for (size_t i = 0; i < WORDS; i++)
            if (kind == COLLECTIVE_ALL_REDUCE)
                output[i] += inputs[from][i];
            else if (kind == COLLECTIVE_REDUCE_SCATTER && i < SHARE)
                output[i] += inputs[from][rank * SHARE + i];
            else if (kind == COLLECTIVE_ALL_GATHER && i < SHARE)
                output[from * SHARE + i] = inputs[from][i];
            else if (kind == COLLECTIVE_ALL_TO_ALL && i < SHARE)
                output[from * SHARE + i] = inputs[from][rank * SHARE + i];
}

static double wrong_words(const struct operation *operation, const uint32_t *output)
{
    struct result result = {0};
    operation_verify(operation, output, &result);
    double count = result.mismatches.count ? result.mismatches.at[0].count : 0;
    schema_release(&result_schema, &result);
    return count;
}

START_TEST(only_the_right_output_passes)
{
    for (int kind = 0; kind < COLLECTIVE_KIND_COUNT; kind++) {
        uint32_t inputs[RANKS][WORDS];
        for (int rank = 0; rank < RANKS; rank++)
            operation_fill(&(struct operation){kind, rank, RANKS, SHARE, 7}, inputs[rank]);
        for (int rank = 0; rank < RANKS; rank++) {
            struct operation operation = {kind, rank, RANKS, SHARE, 7};
            size_t words = operation_output_words(&operation);
            uint32_t output[WORDS] = {0};
            perform(kind, rank, inputs, output);
            ck_assert(wrong_words(&operation, output) == 0);
            output[words - 1] ^= 1U << 31;
            ck_assert(wrong_words(&operation, output) == 1);
            operation.seed++;
            ck_assert(wrong_words(&operation, output) == (double)words);
        }
    }
}
END_TEST

START_TEST(bus_bandwidth_is_that_of_nccl_tests)
{
    ck_assert_double_eq_tol(collective_bus_gb_s(COLLECTIVE_ALL_REDUCE, 8, 8e9, 1), 14, 1e-9);
    ck_assert_double_eq_tol(collective_bus_gb_s(COLLECTIVE_ALL_GATHER, 8, 8e9, 1), 7, 1e-9);
}
END_TEST

UNIT_SUITE(operation, only_the_right_output_passes, bus_bandwidth_is_that_of_nccl_tests)
