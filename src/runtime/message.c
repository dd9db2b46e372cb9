#include "runtime/message.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

json_t *message_pack(const struct schema *schema, const void *object)
{
    return json_pack("{so}", schema->name, schema_encode(schema, object));
}

bool message_is(const json_t *message, const struct schema *schema)
{
    return json_object_get(message, schema->name);
}

static const char *type_of(const json_t *message)
{
    return text_or(json_object_iter_key(json_object_iter((json_t *)message)), "no message");
}

static int refuse(const char *detail, struct failure *failure)
{
    if (failure->kind == FAILURE_NONE)
        *failure = (struct failure){FAILURE_ERROR, xstrdup("reading a message"),
                                    xstrdup(strerror(EBADMSG)), EBADMSG, xstrdup(detail)};
    return -1;
}

static int decode(const json_t *message, const struct schema *schema, void *object,
                  struct error *error)
{
    if (!message_is(message, schema))
        return error_set(error, "expected %s, got %s", schema->name, type_of(message));
    if (schema_decode(schema, json_object_get(message, schema->name), object, error) == 0)
        return 0;
    schema_release(schema, object);
    return -1;
}

int message_unpack(const json_t *message, const struct schema *schema, void *object,
                   struct failure *failure)
{
    struct error error;
    if (decode(message, schema, object, &error) == 0)
        return 0;
    if (!failure)
        return -1;
    if (failure->kind == FAILURE_NONE && message_is(message, &failure_schema))
        decode(message, &failure_schema, failure, &error);
    return refuse(error.text, failure);
}

static json_t *call_handler(const struct message_handler *handler, const json_t *message,
                            struct failure *failure)
{
    const struct schema *answer_schema = handler->answer;
    void *order = xcalloc(1, handler->order->size);
    void *answer = answer_schema ? xcalloc(1, answer_schema->size) : NULL;
    json_t *packed = NULL;
    if (message_unpack(message, handler->order, order, failure) == 0) {
        handler->handle(handler->context, order, answer);
        packed = answer_schema ? message_pack(answer_schema, answer) : NULL;
    }
    if (answer_schema)
        schema_release(answer_schema, answer);
    schema_release(handler->order, order);
    free(answer);
    free(order);
    return packed;
}

json_t *message_handle(const struct message_handler *handlers, size_t count, const json_t *message)
{
    struct failure failure = {0};
    json_t *answer = NULL;
    size_t i = 0;
    while (i < count && !message_is(message, handlers[i].order))
        i++;
    if (i < count) {
        answer = call_handler(&handlers[i], message, &failure);
    } else {
        struct error error;
        error_set(&error, "did not expect %s", type_of(message));
        refuse(error.text, &failure);
    }
    if (failure.kind != FAILURE_NONE)
        answer = message_pack(&failure_schema, &failure);
    schema_release(&failure_schema, &failure);
    return answer;
}

char *message_text_of_bytes(const void *bytes, size_t count)
{
    char *text = xcalloc(2 * count + 1, 1);
    for (size_t i = 0; i < count; i++)
        snprintf(text + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    return text;
}

bool message_bytes_of_text(const char *text, void *bytes, size_t count)
{
    bool whole = text && strlen(text) == 2 * count && strspn(text, "0123456789abcdef") == 2 * count;
    for (size_t i = 0; whole && i < count; i++)
        sscanf(text + 2 * i, "%2hhx", (unsigned char *)bytes + i);
    return whole;
}
