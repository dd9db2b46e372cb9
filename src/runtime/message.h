/*
 * Messages between processes. Each is a struct with a schema, and travels as a JSON object whose
 * one key is the schema's name. A json_t * member holds another message.
 */
#pragma once

#include "model/result.h"

/* Rows for a message's schema. The struct's own comments say what its members mean. */
#define MESSAGE_FIELD(type, member) FIELD_SPARSE(type, member, NULL)
#define MESSAGE_VALUES(type, member) FIELD_VALUES(type, member, NULL)
#define MESSAGE_ENUM(type, member, names) FIELD_ENUM(type, member, names, NULL)
#define MESSAGE_STRUCT(type, member, inner) FIELD_STRUCT(type, member, inner, NULL)
#define MESSAGE_LIST(type, member, inner) FIELD_LIST(type, member, inner, NULL)

/* Defines a schema from its rows. */
#define MESSAGE_SCHEMA(tag, ...) SCHEMA(tag, ((const struct field[]){__VA_ARGS__}))

/* The schema of a message that says nothing but its name. Its object may be NULL. */
#define MESSAGE_EMPTY(name) \
    {                       \
#name, 1, NULL, 0   \
    }

json_t *message_pack(const struct schema *schema, const void *object);
bool message_is(const json_t *message, const struct schema *schema);

/*
 * Fills `object`, which must be all zeros. Gives -1 and leaves it so if the message is of another
 * type or does not decode, or if it is the failure that the other side sent for that reason.
 * *failure, unless it is set already, then says which. `failure` may be NULL.
 */
int message_unpack(const json_t *message, const struct schema *schema, void *object,
                   struct failure *failure);

/* What to do with one type of message. */
struct message_handler {
    const struct schema *order;
    const struct schema *answer; /* NULL for a notice, which gets none */
    /* `answer` starts as all zeros, and is released once it has been packed. */
    void (*handle)(void *context, const void *order, void *answer);
    void *context;
};

/* Gives the answer, NULL after a notice, or a struct failure if no handler could take it. */
json_t *message_handle(const struct message_handler *handlers, size_t count, const json_t *message);

/* A vendor's opaque handle as text, which the caller frees. */
char *message_text_of_bytes(const void *bytes, size_t count);
/* Gives false unless the text holds exactly that many. */
bool message_bytes_of_text(const char *text, void *bytes, size_t count);
