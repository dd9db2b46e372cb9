#include <stdlib.h>

#include "base/bitset.h"
#include "unit.h"

START_TEST(reads_back_what_it_prints)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct bitset set = {0};
        for (int left = 1 + round % 40; left > 0; left--)
            bitset_add(&set, unit_random_below(&seed, round % 2 ? 70 : BITSET_LIMIT));
        char *list = bitset_list(&set), *mask = bitset_mask(&set);
        struct bitset from_list = bitset_parse(list), from_mask = bitset_parse_masks(mask);
        ck_assert_mem_eq(&from_list, &set, sizeof set);
        ck_assert_mem_eq(&from_mask, &set, sizeof set);
        free(list);
        free(mask);
    }
}
END_TEST

START_TEST(anything_but_a_list_is_empty)
{
    static const char *const cases[] = {NULL,           "",      "-1", "0-", "1,", "4096",
                                        "0-4000000000", "GPU-1", "1x"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bitset set = bitset_parse(cases[i]);
        ck_assert_int_eq(bitset_count(&set), 0);
    }
}
END_TEST

UNIT_SUITE(bitset, reads_back_what_it_prints, anything_but_a_list_is_empty)
