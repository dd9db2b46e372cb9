#include "analysis/saved/reader.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/saved/claims.h"
#include "analysis/saved/contents.h"
#include "analysis/saved/json_arena.h"
#include "analysis/saved/json_split.h"
#include "base/parallel.h"

struct parse {
    const char *text;
    struct report_split split;
    struct record *record;
    problem_list listed;
    atomic_size_t gpus;
    atomic_bool failed;
    char **problems; /* by node */
};

static size_t count_lines(const char *start, const char *end)
{
    size_t lines = 0;
    for (; (start = memchr(start, '\n', end - start)); start++)
        lines++;
    return lines;
}

/* A few bytes of JSON can stand for a large struct. */
static int check_limits(struct parse *parse, const json_t *node, struct error *error)
{
    size_t gpus = json_array_size(json_object_get(node, "gpus")) +
                  json_array_size(json_object_get(node, "other_gpus"));
    if (gpus > READER_NODE_GPU_LIMIT)
        return error_set(error, "it has more GPUs than the limit of %d", READER_NODE_GPU_LIMIT);
    gpus += json_array_size(json_object_get(json_object_get(node, "history"), "shelved"));
    if (atomic_fetch_add(&parse->gpus, gpus) + gpus > READER_GPU_LIMIT)
        return error_set(error, "the file has more GPUs than the limit of %d", READER_GPU_LIMIT);
    return 0;
}

static int check_whole(const json_t *node, struct error *error)
{
    const json_t *gpu = json_array_get(json_object_get(node, "gpus"), 0);
    if (json_object_get(gpu, "metrics") && !json_object_get(gpu, "checks"))
        return error_set(error, "its GPUs have no checks: it was edited or cut down");
    return 0;
}

static int parse_node(struct parse *parse, struct span span, struct node *node, struct error *error)
{
    size_t size = span.end - span.start;
    if (size > (size_t)READER_NODE_MIB << 20)
        return error_set(error, "it is larger than the limit of %d MiB", READER_NODE_MIB);
    json_error_t problem;
    json_t *json = json_loadb(span.start, size, 0, &problem);
    if (!json)
        return error_set(error, "bad JSON on line %zu: %s",
                         count_lines(parse->text, span.start) + problem.line, problem.text);
    if (check_limits(parse, json, error) < 0 || check_whole(json, error) < 0 ||
        schema_decode(&node_schema, json, node, error) < 0)
        return -1;
    return node->host && *node->host ? 0 : error_set(error, "it has no host");
}

static void read_node(void *context, size_t index)
{
    struct parse *parse = context;
    struct error error;
    if (parse->failed)
        return;
    json_arena_begin();
    int status =
        parse_node(parse, parse->split.nodes.at[index], &parse->record->nodes.at[index], &error);
    json_arena_end();
    if (status == 0)
        return;
    parse->problems[index] = xstrdup(error.text);
    parse->failed = true;
}

static int read_nodes(struct parse *parse, struct error *error)
{
    size_t count = parse->split.nodes.count;
    while (parse->record->nodes.count < count)
        LIST_ADD(parse->record->nodes);
    parse->problems = xcalloc(count, sizeof *parse->problems);
    parallel_for(count, read_node, parse);
    for (size_t i = count; i--;) {
        if (parse->problems[i])
            error_set(error, "node %zu of %zu: %s", i + 1, count, parse->problems[i]);
        free(parse->problems[i]);
    }
    free(parse->problems);
    return parse->failed ? -1 : 0;
}

/* The report with an empty list of nodes. */
static json_t *parse_summary(const struct parse *parse, size_t size, struct error *error)
{
    struct span nodes = parse->split.inside;
    size_t before = nodes.start - parse->text;
    if (size - (nodes.end - nodes.start) > (size_t)READER_SUMMARY_MIB << 20) {
        error_set(error, "apart from nodes it is larger than the limit of %d MiB",
                  READER_SUMMARY_MIB);
        return NULL;
    }
    char *text = xasprintf("%.*s%s", (int)before, parse->text, nodes.end);
    json_error_t problem;
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
    free(text);
    if (!json) {
        size_t cut = (size_t)problem.position > before ? count_lines(nodes.start, nodes.end) : 0;
        error_set(error, "bad JSON on line %zu: %s", problem.line + cut, problem.text);
    }
    return json;
}

static int read_summary(struct parse *parse, size_t size, struct error *error)
{
    json_t *json = parse_summary(parse, size, error);
    if (!json)
        return -1;
    double schema = json_number_value(json_object_get(json, "schema"));
    int status;
    if (schema > RECORD_SCHEMA)
        status = error_set(error, "it has schema %g, and this mgpu-bench reads up to %d: upgrade",
                           schema, RECORD_SCHEMA);
    else if (schema < 1 || !json_is_array(json_object_get(json, "nodes")))
        status = error_set(error, "it is JSON, but not a report of mgpu-bench");
    else if (!parse->split.nodes.count)
        status = error_set(error, "it holds no node");
    else
        status = schema_decode(&record_schema, json, parse->record, error);
    parse->listed = gather_listed(json);
    return status;
}

int reader_parse(const char *text, size_t size, struct record *record, struct error *error)
{
    struct parse parse = {.text = text, .record = record};
    json_arena_install();
    json_arena_begin();
    bool failed =
        split_report(text, &parse.split, error) < 0 || read_summary(&parse, size, error) < 0;
    json_arena_end();
    failed =
        failed || read_nodes(&parse, error) < 0 || check_listed(&parse.listed, record, error) < 0;
    release_listed(&parse.listed);
    free(parse.split.nodes.at);
    if (failed)
        schema_release(&record_schema, record);
    return failed ? -1 : 0;
}

int reader_load(const char *path, struct record *record, struct error *error)
{
    size_t size;
    char *text = contents_read(path, READER_FILE_MIB, &size, error);
    int status = text ? reader_parse(text, size, record, error) : -1;
    free(text);
    return status;
}
