#include "fleet/split.h"

#include <stdbool.h>
#include <string.h>

#include "fleet/reader.h"

static const char BLANKS[] = " \t\r\n";

/* Gives the closing quote, or the end of the text. */
static const char *skip_string(const char *quote)
{
    const char *at = quote + 1;
    for (; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return at;
}

/* Gives the comma or closing bracket that ends the value, or the end of the text. */
static const char *skip_value(const char *at, struct error *error)
{
    for (int depth = 0; *at; at++) {
        if (*at == '"') {
            if (!*(at = skip_string(at)))
                break;
        } else if (*at == '{' || *at == '[') {
            if (++depth > READER_DEPTH_LIMIT) {
                error_set(error, "it nests deeper than the limit of %d", READER_DEPTH_LIMIT);
                return NULL;
            }
        } else if (*at == '}' || *at == ']' ? depth-- == 0 : *at == ',' && depth == 0) {
            return at;
        }
    }
    error_set(error, "it is truncated, or damaged: the JSON does not close");
    return NULL;
}

/* Gives the closing bracket. */
static const char *split_nodes(const char *at, struct split *split, struct error *error)
{
    split->inside = (struct span){at, at};
    if (at[strspn(at, BLANKS)] == ']')
        return at + strspn(at, BLANKS);
    for (;; at++) {
        const char *start = at;
        if (!(at = skip_value(at, error)))
            return NULL;
        if (split->nodes.count == READER_NODE_LIMIT) {
            error_set(error, "it has more nodes than the limit of %d", READER_NODE_LIMIT);
            return NULL;
        }
        *LIST_ADD(split->nodes) = (struct span){start, at};
        if (*at != ',')
            return split->inside.end = at;
    }
}

/* What follows `"nodes": [` at the start of this member, or NULL. */
static const char *enter_nodes(const char *at)
{
    static const char *const tokens[] = {"\"nodes\"", ":", "["};
    for (size_t i = 0; i < COUNT_OF(tokens); i++) {
        at += strspn(at, BLANKS);
        if (strncmp(at, tokens[i], strlen(tokens[i])) != 0)
            return NULL;
        at += strlen(tokens[i]);
    }
    return at;
}

int split_report(const char *text, struct split *split, struct error *error)
{
    *split = (struct split){.inside = {text, text}};
    const char *at = text + strspn(text, BLANKS);
    if (!*at)
        return error_set(error, "it is empty");
    if (*at != '{')
        return error_set(error, "it is not a JSON report of mgpu-bench (-o FILE.json saves one)");
    do {
        const char *nodes = enter_nodes(++at);
        if (nodes)
            return split_nodes(nodes, split, error) ? 0 : -1;
        at = skip_value(at, error);
    } while (at && *at == ',');
    return at ? 0 : -1;
}
