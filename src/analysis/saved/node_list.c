/* Adds the expected nodes to a record, and prints hosts by category for `report --list`. */
#include "analysis/saved/node_list.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/engine/status.h"
#include "analysis/saved/runs.h"
#include "base/string_map.h"
#include "base/text.h"

/* Each node is in one of the first five. NODE_DRAIN is used only by `--list drain`. */
enum category {
    NODE_PASSED,
    NODE_WARNED,
    NODE_SUSPECT,
    NODE_UNREPORTED,
    NODE_QUEUED,
    NODE_DRAIN,
};

static const char *category_name(int value)
{
    static const char *const names[] = {"passed",     "warned", "suspect",
                                        "unreported", "queued", "drain"};
    return NAME_AT(names, value);
}

static int set_hosts(void *target, const char *text, struct error *error)
{
    return hostlist_expand(text, target, error);
}

static int set_listed(void *target, const char *text, struct error *error)
{
    unsigned *listed = target;
    char *names = xstrdup(text), *rest = names;
    int category = -1;
    for (char *name;
         (name = strtok_r(rest, ",", &rest)) && (category = name_find(category_name, name)) >= 0;)
        *listed |= 1U << category;
    free(names);
    if (category < 0 || (*listed > 1U << NODE_DRAIN))
        return error_set(error,
                         "expected drain, or any of passed,warned,suspect,unreported,queued");
    return 0;
}

static const struct option_row rows[] = {
    {"expect-nodes", 0, "HOSTS", set_hosts, offsetof(struct node_list, expected),
     "nodes that should have reported: n[001-064]"},
    {"queued-nodes", 0, "HOSTS", set_hosts, offsetof(struct node_list, queued),
     "nodes with a job that has not started yet"},
    {"unfinished-nodes", 0, "HOSTS", set_hosts, offsetof(struct node_list, unfinished),
     "nodes with a multi-node job that left no record"},
    {"list", 0, "WHICH", set_listed, offsetof(struct node_list, listed),
     "print only hosts: passed,warned,suspect,unreported,queued or drain"},
};

struct option_group node_list_options(struct node_list *list)
{
    return OPTION_GROUP(rows, list);
}

static struct string_map set_of(const host_list *hosts)
{
    struct string_map set = {0};
    LIST_EACH(char *, host, *hosts)
        string_map_increment(&set, *host);
    return set;
}

static void add_missing(const host_list *hosts, struct string_map *present, struct record *record)
{
    LIST_EACH(char *, host, *hosts)
        if (string_map_increment(present, *host) == 1)
            *LIST_ADD(record->nodes) = (struct node){.host = xstrdup(*host), .silent = true};
}

void node_list_apply(const struct node_list *list, struct record *record)
{
    struct string_map present = {0}, expected = set_of(&list->expected);
    struct string_map queued = set_of(&list->queued), unfinished = set_of(&list->unfinished);
    LIST_EACH(const struct node, node, record->nodes)
        string_map_increment(&present, node->host);
    add_missing(&list->expected, &present, record);
    add_missing(&list->queued, &present, record);
    add_missing(&list->unfinished, &present, record);

    LIST_EACH(struct node, node, record->nodes) {
        bool waits = string_map_get(&queued, node->host, NULL);
        if (waits || string_map_get(&expected, node->host, NULL)) {
            node->queued = waits;
            node->silent = node_is_stub(node) ? !waits : node->silent;
        }
        if (node->finished && string_map_get(&unfinished, node->host, NULL)) {
            node->finished = false;
            text_set(&node->interruption,
                     "its multi-node job left no record (mgpu-submit --retry DIR runs it again)");
        }
    }
    string_map_release(&present);
    string_map_release(&expected);
    string_map_release(&queued);
    string_map_release(&unfinished);
}

static enum category category_of(const struct verdict *verdict, const struct node *node)
{
    if (node->queued && verdict_severity(verdict, node) != SEVERITY_FAIL)
        return NODE_QUEUED;
    if (node_is_stub(node))
        return NODE_UNREPORTED;
    enum verdict_kind status = verdict_status(verdict, node, NULL);
    return status == VERDICT_PASS   ? NODE_PASSED
           : status == VERDICT_WARN ? NODE_WARNED
                                    : NODE_SUSPECT;
}

struct line {
    const char *host;
    enum category category;
    const struct finding *reason;
};

/* Of two nodes with one name, the one in the later category comes first and is listed for both. */
static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    int by_host = hostlist_compare(a->host, b->host);
    return by_host ? by_host : (int)b->category - (int)a->category;
}

static void print_line(FILE *out, const struct line *line)
{
    const struct finding *reason = line->reason;
    fputs(line->host, out);
    if (reason) {
        char *text = reason_line(reason);
        fprintf(out, "\t%s", text);
        free(text);
    }
    fputc('\n', out);
}

void node_list_print(FILE *out, const struct node_list *list, const struct verdict *verdict)
{
    const struct node *nodes = verdict->record->nodes.at;
    size_t count = verdict->record->nodes.count;
    struct line *lines = xcalloc(count, sizeof *lines);
    for (size_t i = 0; i < count; i++) {
        lines[i].host = nodes[i].host;
        if (list->listed == 1U << NODE_DRAIN)
            lines[i].reason = reason_to_drain(verdict, &nodes[i]);
        lines[i].category = lines[i].reason ? NODE_DRAIN : category_of(verdict, &nodes[i]);
    }
    qsort(lines, count, sizeof *lines, compare_lines);
    for (const struct line *line = lines; line < lines + count; line++) {
        if (!(list->listed >> line->category & 1) ||
            (line > lines && text_equal(line->host, line[-1].host)))
            continue;
        /* A script will hand it to scontrol, where n[1-9] or ALL means many nodes. */
        if (hostlist_is_plain(line->host))
            print_line(out, line);
        else
            complain("'%s' is left out: it is not a plain host name", line->host);
    }
    free(lines);
}

void node_list_release(struct node_list *list)
{
    hostlist_release(&list->expected);
    hostlist_release(&list->queued);
    hostlist_release(&list->unfinished);
}
