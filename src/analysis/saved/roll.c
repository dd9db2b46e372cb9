#include "analysis/saved/roll.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/rules/verdict.h"
#include "analysis/saved/runs.h"
#include "base/text.h"

/* Each node has one of the first five. */
enum place {
    PLACE_PASSED,
    PLACE_WARNED,
    PLACE_SUSPECT,
    PLACE_UNREPORTED,
    PLACE_QUEUED,
    PLACE_DRAIN,
};

static const char *place_name(int value)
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
    int place = -1;
    for (char *name;
         (name = strtok_r(rest, ",", &rest)) && (place = name_find(place_name, name)) >= 0;)
        *listed |= 1U << place;
    free(names);
    if (place < 0 || (*listed > 1U << PLACE_DRAIN))
        return error_set(error,
                         "expected drain, or any of passed,warned,suspect,unreported,queued");
    return 0;
}

static const struct option_row rows[] = {
    {"expect-nodes", 0, "HOSTS", set_hosts, offsetof(struct roll, expected),
     "nodes that should have reported: n[001-064]"},
    {"queued-nodes", 0, "HOSTS", set_hosts, offsetof(struct roll, queued),
     "nodes with a job that has not started yet"},
    {"unfinished-nodes", 0, "HOSTS", set_hosts, offsetof(struct roll, unfinished),
     "nodes with a multi-node job that left no record"},
    {"list", 0, "WHICH", set_listed, offsetof(struct roll, listed),
     "print only hosts: passed,warned,suspect,unreported,queued or drain"},
};

struct option_group roll_options(struct roll *roll)
{
    return OPTION_GROUP(rows, roll);
}

static json_t *set_of(const host_list *hosts)
{
    json_t *set = json_object();
    LIST_EACH(char *, host, *hosts)
        json_object_set_new_nocheck(set, *host, json_true());
    return set;
}

static void add_missing(const host_list *hosts, json_t *present, struct record *record)
{
    LIST_EACH(char *, host, *hosts) {
        if (json_object_get(present, *host))
            continue;
        json_object_set_new_nocheck(present, *host, json_true());
        *LIST_ADD(record->nodes) = (struct node){.host = xstrdup(*host), .silent = true};
    }
}

void roll_apply(const struct roll *roll, struct record *record)
{
    json_t *present = json_object(), *expected = set_of(&roll->expected);
    json_t *queued = set_of(&roll->queued), *unfinished = set_of(&roll->unfinished);
    LIST_EACH(const struct node, node, record->nodes)
        json_object_set_new_nocheck(present, node->host, json_true());
    add_missing(&roll->expected, present, record);
    add_missing(&roll->queued, present, record);
    add_missing(&roll->unfinished, present, record);

    LIST_EACH(struct node, node, record->nodes) {
        bool waits = json_object_get(queued, node->host);
        if (waits || json_object_get(expected, node->host)) {
            node->queued = waits;
            node->silent = node_is_stub(node) ? !waits : node->silent;
        }
        if (node->finished && json_object_get(unfinished, node->host)) {
            node->finished = false;
            text_set(&node->interruption,
                     "its multi-node job left no record (mgpu-submit --retry DIR runs it again)");
        }
    }
    json_decref(present);
    json_decref(expected);
    json_decref(queued);
    json_decref(unfinished);
}

static enum place place_of(const struct verdict *verdict, const struct node *node)
{
    enum severity severity = verdict_severity(verdict, node, NULL);
    if (node->queued && severity != SEVERITY_FAIL)
        return PLACE_QUEUED;
    if (node_is_stub(node))
        return PLACE_UNREPORTED;
    if (verdict_on(verdict, node)->gaps.count || severity_fails(severity, node))
        return PLACE_SUSPECT;
    return severity == SEVERITY_WARN ? PLACE_WARNED : PLACE_PASSED;
}

struct line {
    const char *host;
    enum place place;
    const struct finding *reason;
};

/* Of two nodes with one name, the one in the worse place comes first and speaks for both. */
static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    int by_host = hostlist_compare(a->host, b->host);
    return by_host ? by_host : (int)b->place - (int)a->place;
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

void roll_print(FILE *out, const struct roll *roll, const struct verdict *verdict)
{
    const struct node *nodes = verdict->record->nodes.at;
    size_t count = verdict->record->nodes.count;
    struct line *lines = xcalloc(count, sizeof *lines);
    for (size_t i = 0; i < count; i++) {
        lines[i].host = nodes[i].host;
        if (roll->listed == 1U << PLACE_DRAIN)
            lines[i].reason = reason_to_drain(verdict, &nodes[i]);
        lines[i].place = lines[i].reason ? PLACE_DRAIN : place_of(verdict, &nodes[i]);
    }
    qsort(lines, count, sizeof *lines, compare_lines);
    for (const struct line *line = lines; line < lines + count; line++) {
        if (!(roll->listed >> line->place & 1) ||
            (line > lines && text_equal(line->host, line[-1].host)))
            continue;
        /* A script will hand it to scontrol, where n[1-9] or ALL means many nodes. */
        if (hostlist_is_plain(line->host) && strcasecmp(line->host, "ALL") != 0)
            print_line(out, line);
        else
            complain("'%s' is left out: it is not a plain host name", line->host);
    }
    free(lines);
}

void roll_release(struct roll *roll)
{
    hostlist_release(&roll->expected);
    hostlist_release(&roll->queued);
    hostlist_release(&roll->unfinished);
}
