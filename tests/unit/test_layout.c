#include <stdlib.h>

#include "model/record.h"
#include "unit.h"

typedef LIST(char) any_list;

/* NOLINTBEGIN(misc-no-recursion): as deep as the schemas nest. */
static void fill_object(const struct schema *schema, char *object, uint64_t *seed);

static int count_names(name_function *names)
{
    int count = 1;
    while (names(count))
        count++;
    return count;
}

static void fill_value(const struct field *field, void *value, uint64_t *seed)
{
    int number = unit_random_below(seed, 1 << 20) + 1;
    const struct fact facts[] = {fact_of(number / 7.0), fact_of(0), fact_unsupported(),
                                 fact_error(number)};
    switch (field->kind) {
    case VALUE_BOOL:
        *(bool *)value = number % 2;
        break;
    case VALUE_INT:
        *(int *)value = number - 1000;
        break;
    case VALUE_REAL:
        *(double *)value = number / 3.0;
        break;
    case VALUE_TEXT:
        *(char **)value = xasprintf("\"%d\" é\\", number);
        break;
    case VALUE_FACT:
        *(struct fact *)value = facts[number % COUNT_OF(facts)];
        break;
    case VALUE_BITS:
        *(bit_mask *)value = unit_random(seed);
        break;
    case VALUE_PCI:
        *(pci_address *)value = (pci_address)number << 12;
        break;
    case VALUE_ENUM:
        *(int *)value = number % count_names(field->names);
        break;
    case VALUE_JSON:
        *(json_t **)value = json_integer(number);
        break;
    case VALUE_STRUCT:
        fill_object(field->schema, value, seed);
        break;
    }
}

static void fill_object(const struct schema *schema, char *object, uint64_t *seed)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        size_t size = field_value_size(field);
        char *values = object + field->offset;
        size_t count = field->shape == SHAPE_KEYED ? count_names(field->names) : 1;
        if (field->shape == SHAPE_LIST) {
            any_list *list = (any_list *)values;
            for (count = unit_random_below(seed, 3); list->count < count; list->count++)
                list->at = list_grow(list->at, list->count, size);
            values = list->at;
        }
        for (size_t k = 0; k < count; k++)
            fill_value(field, values + k * size, seed);
    }
}
/* NOLINTEND(misc-no-recursion) */

static char *dump(const struct node *node)
{
    json_t *json = schema_encode(&node_schema, node);
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    return text;
}

static int decode(const char *text, struct node *node, struct error *error)
{
    json_t *json = json_loads(text, 0, NULL);
    ck_assert_ptr_nonnull(json);
    int status = schema_decode(&node_schema, json, node, error);
    json_decref(json);
    return status;
}

START_TEST(any_record_survives_json_and_copying)
{
    for (uint64_t seed = 1, round = 0; round < 30; round++) {
        struct node node = {0}, read = {0}, copy = {0};
        fill_object(&node_schema, (char *)&node, &seed);
        char *text = dump(&node);
        struct error error = {0};
        ck_assert_msg(decode(text, &read, &error) == 0, "%s", error.text);
        schema_copy(&node_schema, &read, &copy);
        schema_release(&node_schema, &read);
        char *again = dump(&copy);
        ck_assert(strcmp(text, again) == 0);
        ck_assert_double_eq_tol(copy.seconds, node.seconds, 1e-3);
        ck_assert_uint_eq(copy.gpus.count, node.gpus.count);
        schema_release(&node_schema, &node);
        schema_release(&node_schema, &copy);
        free(text);
        free(again);
    }
}
END_TEST

START_TEST(a_zero_differs_from_no_reading)
{
    struct node node = {0};
    ck_assert_int_eq(decode("{\"gpus\": [{\"metrics\": {\"memory_gb_s\": 0, \"h2d_gb_s\": "
                            "\"unsupported\", \"d2h_gb_s\": {\"error\": 15}}}]}",
                            &node, &(struct error){0}),
                     0);
    const struct fact *metrics = node.gpus.at[0].metrics;
    ck_assert_int_eq(metrics[METRIC_MEMORY].kind, FACT_VALUE);
    ck_assert_int_eq(metrics[METRIC_H2D].kind, FACT_UNSUPPORTED);
    ck_assert_int_eq(metrics[METRIC_D2H].code, 15);
    ck_assert_int_eq(metrics[METRIC_SWEEP].kind, FACT_UNREAD);
    schema_release(&node_schema, &node);
}
END_TEST

START_TEST(an_error_gives_the_path_to_the_bad_value)
{
    static const char *const cases[][2] = {
        {"{\"host\": 7}", "node.host: expected text"},
        {"{\"gpus\": [{}, {\"bus_id\": \"3b\"}]}", "node.gpus[1].bus_id: expected a PCI address"},
        {"{\"ranks\": [{\"rank\": 4294967296}]}", "node.ranks[0].rank: expected a 32-bit integer"},
        {"{\"checks\": {\"nccl\": {\"outcome\": \"fine\"}}}",
         "node.checks.nccl.outcome: unknown value \"fine\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct node node = {0};
        struct error error;
        ck_assert_int_eq(decode(cases[i][0], &node, &error), -1);
        ck_assert_str_eq(error.text, cases[i][1]);
        schema_release(&node_schema, &node);
    }
}
END_TEST

START_TEST(outside_text_is_made_printable)
{
    struct node node = {.host = "n\033[2J\xff\xc2\x9b\xc3\xa9\n"};
    char *text = dump(&node);
    ck_assert_contains(text, "\"host\":\"n?[2J???\xc3\xa9?\"");
    free(text);
}
END_TEST

UNIT_SUITE(schema, any_record_survives_json_and_copying, a_zero_differs_from_no_reading,
           an_error_gives_the_path_to_the_bad_value, outside_text_is_made_printable)
