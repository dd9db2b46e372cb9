/* Each finding and each node is one line, and only a batch of nodes is in memory at a time. */
#include <stdlib.h>

#include "base/parallel.h"
#include "report/formats.h"
#include "report/summary.h"

enum {
    BATCH_NODES = 256
};

/* schema_encode() rounds to fewer digits than these, so each number reads back exactly. */
static const size_t DUMP_FLAGS = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);

struct batch {
    const struct node *nodes;
    char *texts[BATCH_NODES];
};

/* Frees the text. */
static void write_element(FILE *out, size_t index, char *text)
{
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
                write_element(out, index, json_dumps(element, DUMP_FLAGS));
            fputs("\n ]", out);
        } else {
            json_dumpf(value, out, DUMP_FLAGS);
        }
        fputs(",\n", out);
    }
}

static void dump_node(void *context, size_t index)
{
    struct batch *batch = context;
    json_t *json = schema_encode(&node_schema, &batch->nodes[index]);
    batch->texts[index] = json_dumps(json, DUMP_FLAGS | JSON_COMPACT);
    json_decref(json);
}

static void write_nodes(FILE *out, const struct record *record)
{
    fputs(" \"nodes\": [", out);
    for (size_t first = 0; first < record->nodes.count; first += BATCH_NODES) {
        size_t left = record->nodes.count - first, count = left < BATCH_NODES ? left : BATCH_NODES;
        struct batch batch = {.nodes = &record->nodes.at[first]};
        parallel_for(count, dump_node, &batch);
        for (size_t i = 0; i < count; i++)
            write_element(out, first + i, batch.texts[i]);
    }
    fputs("\n ]\n", out);
}

void render_json(FILE *out, const struct verdict *verdict)
{
    struct record without_nodes = *verdict->record;
    without_nodes.nodes.count = 0;
    json_t *head = summary_encode(verdict), *rest = schema_encode(&record_schema, &without_nodes);
    json_object_del(rest, "nodes");
    fputs("{\n", out);
    write_members(out, head);
    write_members(out, rest);
    write_nodes(out, verdict->record);
    fputs("}\n", out);
    json_decref(head);
    json_decref(rest);
}
