/* NOLINTBEGIN(misc-no-recursion): as deep as the schemas nest, whatever the input. */
#include "model/schema.h"

#include <limits.h>
#include <stdio.h>

#include "base/text.h"

typedef LIST(char) any_list;

static int decode_object(const struct schema *schema, const json_t *json, void *object,
                         struct error *error);

/* Each level puts its step of the path before this. */
static int expected(const char *what, struct error *error)
{
    return error_set(error, ": expected %s", what);
}

/* Some tools write 8 back as 8.0. */
static bool decode_int(const json_t *json, int *value)
{
    double number = json_number_value(json);
    *value = number >= INT_MIN && number <= INT_MAX ? (int)number : 0;
    return json_is_number(json) && *value == number;
}

static bool decode_fact(const json_t *json, struct fact *fact)
{
    if (json_is_number(json)) {
        *fact = fact_of(json_number_value(json));
        return true;
    }
    if (text_equal(json_string_value(json), "unsupported")) {
        *fact = fact_unsupported();
        return true;
    }
    *fact = fact_error(0);
    return decode_int(json_object_get(json, "error"), &fact->code);
}

static bool decode_bits(const char *text, bit_mask *bits)
{
    int end = 0;
    return text && sscanf(text, "0x%16llx%n", bits, &end) == 1 && !text[end];
}

static int decode_enum(const struct field *field, const char *name, int *value, struct error *error)
{
    int found = name ? name_find(field->names, name) : -1;
    if (found < 0)
        return error_set(error, ": unknown value \"%s\"", text_or(name, ""));
    *value = found;
    return 0;
}

static int decode_value(const struct field *field, const json_t *json, void *value,
                        struct error *error)
{
    const char *text = json_string_value(json);
    switch (field->kind) {
    case VALUE_BOOL:
        *(bool *)value = json_is_true(json);
        return json_is_boolean(json) ? 0 : expected("true or false", error);
    case VALUE_INT:
        return decode_int(json, value) ? 0 : expected("a 32-bit integer", error);
    case VALUE_REAL:
        *(double *)value = json_number_value(json);
        return json_is_number(json) ? 0 : expected("a number", error);
    case VALUE_TEXT:
        *(char **)value = text ? text_clean(xstrdup(text)) : NULL;
        return text ? 0 : expected("text", error);
    case VALUE_FACT:
        return json_is_null(json) || decode_fact(json, value) ? 0 : expected("a reading", error);
    case VALUE_BITS:
        return decode_bits(text, value) ? 0 : expected("hexadecimal text", error);
    case VALUE_PCI:
        *(pci_address *)value = text ? pci_parse(text) : 0;
        return json_is_null(json) || *(pci_address *)value ? 0 : expected("a PCI address", error);
    case VALUE_ENUM:
        return decode_enum(field, text, value, error);
    case VALUE_JSON:
        *(json_t **)value = json_incref((json_t *)json);
        return 0;
    case VALUE_STRUCT:
        return decode_object(field->schema, json, value, error);
    }
    return 0;
}

static int decode_list(const struct field *field, const json_t *json, any_list *list,
                       struct error *error)
{
    if (!json_is_array(json))
        return expected("an array", error);
    size_t size = field_value_size(field);
    *list = (any_list){list_allocate(json_array_size(json), size), json_array_size(json)};
    for (size_t i = 0; i < list->count; i++) {
        if (decode_value(field, json_array_get(json, i), list->at + i * size, error) < 0)
            return error_set(error, "[%zu]%s", i, error->text);
    }
    return 0;
}

static int decode_keyed(const struct field *field, const json_t *json, char *values,
                        struct error *error)
{
    if (!json_is_object(json))
        return expected("an object", error);
    size_t left = json_object_size(json);
    for (int key = 0; left && field->names(key); key++, values += field_value_size(field)) {
        const json_t *item = json_object_get(json, field->names(key));
        left -= item != NULL;
        if (item && decode_value(field, item, values, error) < 0)
            return error_set(error, ".%s%s", field->names(key), error->text);
    }
    return 0;
}

static int decode_field(const struct field *field, const json_t *json, void *object,
                        struct error *error)
{
    void *member = (char *)object + field->offset;
    field_release(field, object);
    if (field->shape == SHAPE_LIST)
        return decode_list(field, json, member, error);
    if (field->shape == SHAPE_KEYED)
        return decode_keyed(field, json, member, error);
    return decode_value(field, json, member, error);
}

static int decode_object(const struct schema *schema, const json_t *json, void *object,
                         struct error *error)
{
    if (!json_is_object(json))
        return expected("an object", error);
    size_t left = json_object_size(json);
    for (size_t i = 0; left && i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        const json_t *item = json_object_get(json, field->name);
        left -= item != NULL;
        if (item && decode_field(field, item, object, error) < 0)
            return error_set(error, ".%s%s", field->name, error->text);
    }
    return 0;
}

int schema_decode(const struct schema *schema, const json_t *json, void *object,
                  struct error *error)
{
    if (decode_object(schema, json, object, error) < 0)
        return error_set(error, "%s%s", schema->name, error->text);
    return 0;
}
/* NOLINTEND(misc-no-recursion) */
