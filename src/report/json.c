/* Each finding and each node is one line, and only one node's JSON is in memory at a time. */
#include <stdlib.h>

#include "report/formats.h"
#include "report/summary.h"

/* layout_encode() rounds to fewer digits than these, so each number reads back exactly. */
static const size_t DUMP_FLAGS = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);

static void write_element(FILE *out, size_t index, const json_t *element, size_t flags)
{
    char *text = json_dumps(element, DUMP_FLAGS | flags);
    fprintf(out, "%s\n  %s", index ? "," : "", text);
    free(text);
}

static void write_members(FILE *out, json_t *object)
{
    const char *key;
    json_t *value, *element;
    size_t index;
    json_object_foreach(object, key, value) {
        fprintf(out, " \"%s\": ", key);
        if (json_array_size(value)) {
            fputc('[', out);
            json_array_foreach(value, index, element)
                write_element(out, index, element, 0);
            fputs("\n ]", out);
        } else {
            json_dumpf(value, out, DUMP_FLAGS);
        }
        fputs(",\n", out);
    }
}

void render_json(FILE *out, const struct verdict *verdict)
{
    struct record without_nodes = *verdict->record;
    without_nodes.nodes.count = 0;
    json_t *head = summary_encode(verdict), *rest = layout_encode(&record_layout, &without_nodes);
    json_object_del(rest, "nodes");
    fputs("{\n", out);
    write_members(out, head);
    write_members(out, rest);
    json_decref(head);
    json_decref(rest);

    fputs(" \"nodes\": [", out);
    for (size_t i = 0; i < verdict->record->nodes.count; i++) {
        json_t *node = layout_encode(&node_layout, &verdict->record->nodes.at[i]);
        write_element(out, i, node, JSON_COMPACT);
        json_decref(node);
    }
    fputs("\n ]\n}\n", out);
}
