#include "base/string_map.h"
#include "unit.h"

START_TEST(an_empty_map_has_no_key)
{
    struct string_map map = {0};
    size_t value = 7;
    ck_assert(!string_map_get(&map, "", &value));
    ck_assert(!string_map_get(&map, NULL, &value));
    ck_assert_uint_eq(value, 7);
    ck_assert_uint_eq(string_map_count(&map), 0);
}
END_TEST

START_TEST(keys_are_numbered_in_order_even_if_not_utf8)
{
    struct string_map map = {0};
    ck_assert_uint_eq(string_map_intern(&map, "b"), 0);
    ck_assert_uint_eq(string_map_intern(&map, "\xff"), 1);
    ck_assert_uint_eq(string_map_intern(&map, "b"), 0);
    ck_assert_uint_eq(string_map_intern(&map, ""), 2);
    string_map_release(&map);
}
END_TEST

START_TEST(a_number_can_be_counted_up_and_replaced)
{
    struct string_map map = {0};
    ck_assert_uint_eq(string_map_increment(&map, "a"), 1);
    ck_assert_uint_eq(string_map_increment(&map, "a"), 2);
    string_map_set(&map, "a", SIZE_MAX);
    size_t value;
    ck_assert(string_map_get(&map, "a", &value));
    ck_assert_uint_eq(value, SIZE_MAX);
    ck_assert_uint_eq(string_map_count(&map), 1);
    string_map_release(&map);
}
END_TEST

UNIT_SUITE(string_map, an_empty_map_has_no_key, keys_are_numbered_in_order_even_if_not_utf8,
           a_number_can_be_counted_up_and_replaced)
