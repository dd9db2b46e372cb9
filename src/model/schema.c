/* NOLINTBEGIN(misc-no-recursion): as deep as the schemas nest, whatever the input. */
#include "model/schema.h"

#include <stdlib.h>
#include <string.h>

typedef LIST(char) any_list;

int name_find(name_function *names, const char *name)
{
    for (int value = 0; names(value); value++)
        if (strcmp(names(value), name) == 0)
            return value;
    return -1;
}

size_t field_value_size(const struct field *field)
{
    static const size_t sizes[] = {
        [VALUE_BOOL] = sizeof(bool),        [VALUE_INT] = sizeof(int),
        [VALUE_REAL] = sizeof(double),      [VALUE_TEXT] = sizeof(char *),
        [VALUE_FACT] = sizeof(struct fact), [VALUE_BITS] = sizeof(bit_mask),
        [VALUE_PCI] = sizeof(pci_address),  [VALUE_ENUM] = sizeof(int),
        [VALUE_JSON] = sizeof(json_t *),
    };
    return field->kind == VALUE_STRUCT ? field->schema->size : sizes[field->kind];
}

bool schema_all_zero(const char *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* How many values lie in the object itself: not for lists. */
static size_t inline_count(const struct field *field)
{
    int count = 1;
    while (field->shape == SHAPE_KEYED && field->names(count))
        count++;
    return count;
}

static void copy_values(const struct field *field, const char *from, char *to, size_t count)
{
    size_t size = field_value_size(field);
    for (size_t at = 0; at < count * size; at += size) {
        if (field->kind == VALUE_STRUCT)
            schema_copy(field->schema, from + at, to + at);
        else if (field->kind == VALUE_TEXT)
            *(char **)(to + at) = xstrdup(*(char *const *)(from + at));
        else if (field->kind == VALUE_JSON)
            *(json_t **)(to + at) = json_incref(*(json_t *const *)(from + at));
        else
            memcpy(to + at, from + at, size);
    }
}

static void copy_list(const struct field *field, const any_list *from, any_list *to)
{
    size_t size = field_value_size(field);
    *to = (any_list){list_allocate(from->count, size), from->count};
    copy_values(field, from->at, to->at, to->count);
}

void schema_copy(const struct schema *schema, const void *from, void *to)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        const void *source = (const char *)from + field->offset;
        void *target = (char *)to + field->offset;
        if (field->shape == SHAPE_LIST)
            copy_list(field, source, target);
        else
            copy_values(field, source, target, inline_count(field));
    }
}

void schema_replace(const struct schema *schema, const void *from, void *to)
{
    if (from == to)
        return;
    schema_release(schema, to);
    schema_copy(schema, from, to);
}

static void release_values(const struct field *field, char *values, size_t count)
{
    size_t size = field_value_size(field);
    if (!count || schema_all_zero(values, count * size))
        return;
    for (size_t at = 0; at < count * size; at += size) {
        if (field->kind == VALUE_STRUCT)
            schema_release(field->schema, values + at);
        else if (field->kind == VALUE_TEXT)
            free(*(char **)(values + at));
        else if (field->kind == VALUE_JSON)
            json_decref(*(json_t **)(values + at));
    }
    memset(values, 0, count * size);
}

void field_release(const struct field *field, void *object)
{
    void *member = (char *)object + field->offset;
    if (field->shape != SHAPE_LIST) {
        release_values(field, member, inline_count(field));
        return;
    }
    any_list *list = member;
    release_values(field, list->at, list->count);
    free(list->at);
    *list = (any_list){0};
}

void schema_release(const struct schema *schema, void *object)
{
    for (size_t i = 0; i < schema->field_count; i++)
        field_release(&schema->fields[i], object);
}
/* NOLINTEND(misc-no-recursion) */
