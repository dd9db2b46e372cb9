/* Scans the brackets and quotes of a report, without parsing it. */
#include "analysis/saved/json_split.h"

#include <stdint.h>
#include <string.h>

#include "analysis/saved/reader.h"

static const char BLANKS[] = " \t\r\n";

/* Gives the closing quote, or the end of the text. */
static const char *skip_string(const char *quote)
{
    const char *at = quote + 1;
    while (*(at += strcspn(at, "\"\\")) == '\\')
        at += at[1] ? 2 : 1;
    return at;
}

static const char *refuse(struct error *error, const char *what, size_t limit)
{
    error_set(error, "%s than the limit of %zu", what, limit);
    return NULL;
}

/* Gives the comma or closing bracket that ends the value. */
static const char *skip_value(const char *at, size_t list_limit, struct error *error)
{
    size_t lengths[READER_DEPTH_LIMIT], depth = 0;
    for (; *at; at++) {
        if (*at == '"') {
            if (!*(at = skip_string(at)))
                break;
        } else if (*at == '{' || *at == '[') {
            if (depth == READER_DEPTH_LIMIT)
                return refuse(error, "it nests deeper", READER_DEPTH_LIMIT);
            lengths[depth++] = 1;
        } else if (*at == '}' || *at == ']' || *at == ',') {
            if (depth == 0)
                return at;
            if (*at != ',')
                depth--;
            else if (++lengths[depth - 1] > list_limit)
                return refuse(error, "it has a list longer", list_limit);
        }
    }
    error_set(error, "it is truncated, or damaged: the JSON does not close");
    return NULL;
}

/* Gives the closing bracket. */
static const char *split_nodes(const char *at, struct report_split *split, struct error *error)
{
    split->inside = (struct span){at, at};
    if (at[strspn(at, BLANKS)] == ']')
        return split->inside.end = at + strspn(at, BLANKS);
    for (;; at++) {
        const char *start = at;
        if (!(at = skip_value(at, READER_LIST_LIMIT, error)))
            return NULL;
        if (split->nodes.count == READER_NODE_LIMIT)
            return refuse(error, "it has more nodes", READER_NODE_LIMIT);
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

int split_report(const char *text, struct report_split *split, struct error *error)
{
    *split = (struct report_split){.inside = {text, text}};
    const char *at = text + strspn(text, BLANKS);
    if (!*at)
        return error_set(error, "it is empty");
    if (*at != '{')
        return error_set(error, "it is not a JSON report of mgpu-bench (-o FILE.json saves one)");
    do {
        const char *nodes = enter_nodes(++at);
        if (nodes && !split->nodes.count && !(at = split_nodes(nodes, split, error)))
            return -1;
        at = skip_value(at + (at == split->inside.end), SIZE_MAX, error);
    } while (at && *at == ',');
    return at ? 0 : -1;
}
