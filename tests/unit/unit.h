/* What every file of unit tests uses. CK_RUN_SUITE=NAME runs one file's tests. */
#pragma once

#include <check.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

void unit_register(const char *name, const TTest *const *tests, size_t count);

/* Ends each file: UNIT_SUITE(hostlist, expands_ranges, keeps_zeros) */
#define UNIT_SUITE(name, ...)                                      \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        const TTest *const tests[] = {__VA_ARGS__};                \
        unit_register(#name, tests, COUNT_OF(tests));              \
    }

/* Seeded randomness for property tests: the same on every machine. */
uint64_t unit_random(uint64_t *state);
int unit_random_below(uint64_t *state, int limit);

#define ck_assert_contains(text, part) \
    ck_assert_msg(strstr((text), (part)), "\"%s\" is not in \"%s\"", (part), (text))
