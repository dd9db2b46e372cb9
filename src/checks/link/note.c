#include "checks/link/note.h"

#include "runtime/call.h"

double note_number(const json_t *note, const char *key)
{
    return json_number_value(json_object_get(note, key));
}

int note_int(const json_t *note, const char *key)
{
    return (int)json_integer_value(json_object_get(note, key));
}

bool note_flag(const json_t *note, const char *key)
{
    return json_is_true(json_object_get(note, key));
}

const char *note_text(const json_t *note, const char *key)
{
    return json_string_value(json_object_get(note, key));
}

void note_set_bytes(json_t *note, const char *key, const void *bytes, size_t count)
{
    json_t *values = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(values, json_integer(((const unsigned char *)bytes)[i]));
    json_object_set_new(note, key, values);
}

void note_get_bytes(const json_t *note, const char *key, void *bytes, size_t count)
{
    const json_t *values = json_object_get(note, key);
    for (size_t i = 0; i < count; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)json_integer_value(json_array_get(values, i));
}

struct failure note_hang(const char *call, double deadline)
{
    return (struct failure){.kind = FAILURE_HANG,
                            .call = xstrdup(call),
                            .detail = xasprintf("its deadline was %g s", deadline)};
}

void note_give_result(json_t *note, struct result *result)
{
    struct failure failure = call_take_failure();
    if (failure.kind != FAILURE_NONE)
        result_fail(result, failure);
    json_object_set_new(note, "result", schema_encode(&result_schema, result));
    schema_release(&result_schema, result);
}

enum outcome note_add_result(const json_t *note, struct result *total)
{
    struct result part = {0};
    const json_t *encoded = json_object_get(note, "result");
    if (encoded)
        schema_decode(&result_schema, encoded, &part, &(struct error){0});
    enum outcome outcome = part.outcome;
    result_combine(total, &part);
    schema_release(&result_schema, &part);
    return outcome;
}
