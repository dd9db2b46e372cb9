/* Answers questions about a verdict: its findings, and the status of each node and GPU. */
#include "analysis/engine/verdict.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "base/text.h"

/* Slurm's accounting keeps 255 bytes, and a hook adds a prefix. */
enum {
    REASON_LIMIT = 200
};

struct node_findings *verdict_on(const struct verdict *verdict, const struct node *node)
{
    const struct record *record = verdict->record;
    return &verdict->by_node[node ? (size_t)(node - record->nodes.at) : record->nodes.count];
}

bool severity_fails(enum severity severity, const struct node *node)
{
    return severity == SEVERITY_FAIL || (severity == SEVERITY_WARN && node->settings.strict);
}

static bool concerns(const struct finding *finding, const struct gpu *gpu)
{
    if (!gpu || finding->on.gpu)
        return !gpu || finding->on.gpu == gpu;
    if (finding->on.bus_id)
        return finding->on.bus_id == gpu->bus_id;
    return !finding->on.nic && !finding->on.peer;
}

struct finding *verdict_find(const struct verdict *verdict, enum cause_id cause,
                             const struct node *node, const struct gpu *gpu)
{
    LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
        if ((*finding)->cause == cause && concerns(*finding, gpu))
            return *finding;
    return NULL;
}

/* Findings on a whole node that say nothing about any one of its GPUs. */
static bool spares_gpus(const struct finding *finding)
{
    switch (finding->cause) {
    case CAUSE_GPU_MISSING:
    case CAUSE_NODE_SILENT:
    case CAUSE_NETWORK_SLOW:
    case CAUSE_NIC_DOWN:
    case CAUSE_NETWORK_ON_TCP:
    case CAUSE_GPUDIRECT_OFF:
    case CAUSE_MPI_NOT_GPU_AWARE:
    case CAUSE_NETWORK_CORRUPT:
    case CAUSE_COLLECTIVE_FAILED:
        return true;
    default:
        return causes[finding->cause].owner == OWNER_LAUNCH;
    }
}

enum severity verdict_severity(const struct verdict *verdict, const struct node *node,
                               const struct gpu *gpu)
{
    enum severity gravest = SEVERITY_NONE;
    LIST_EACH(struct finding *, each, verdict_on(verdict, node)->all) {
        const struct finding *finding = *each;
        bool counts =
            !gpu || (concerns(finding, gpu) && (finding->on.gpu || !spares_gpus(finding)));
        if (counts && finding->severity > gravest)
            gravest = finding->severity;
    }
    return gravest;
}

void verdict_destroy(struct verdict *verdict)
{
    LIST_EACH(struct finding *, finding, verdict->findings) {
        free((*finding)->evidence);
        free((*finding)->fix);
        free(*finding);
    }
    LIST_EACH(struct gap, gap, verdict->gaps)
        free(gap->reason);
    LIST_EACH(char *, text, verdict->not_tested)
        free(*text);
    LIST_EACH(struct figure, figure, verdict->figures) {
        free(figure->label);
        free(figure->group);
        free(figure->values.at);
        free(figure->readings.at);
    }
    for (size_t i = 0; i <= verdict->record->nodes.count; i++) {
        free(verdict->by_node[i].all.at);
        free(verdict->by_node[i].gaps.at);
        free(verdict->by_node[i].slow.at);
    }
    free(verdict->findings.at);
    free(verdict->gaps.at);
    free(verdict->not_tested.at);
    free(verdict->figures.at);
    free(verdict->by_node);
    free(verdict);
}

const char *verdict_kind_name(int value)
{
    static const char *const names[] = {"pass", "warn", "incomplete", "fail"};
    return NAME_AT(names, value);
}

int verdict_exit_status(const struct verdict *verdict)
{
    if (verdict->kind == VERDICT_FAIL)
        return STATUS_FAIL;
    return verdict->kind == VERDICT_INCOMPLETE ? STATUS_INCOMPLETE : STATUS_PASS;
}

const struct gpu *if_granted(const struct node *node, const struct gpu *gpu)
{
    uintptr_t offset = (uintptr_t)gpu - (uintptr_t)node->gpus.at;
    return offset < node->gpus.count * sizeof *gpu ? gpu : NULL;
}

static enum verdict_kind graver(enum verdict_kind a, enum verdict_kind b)
{
    return a > b ? a : b;
}

static enum verdict_kind kind_of(enum severity severity, const struct node *node)
{
    if (severity_fails(severity, node))
        return VERDICT_FAIL;
    return severity == SEVERITY_WARN ? VERDICT_WARN : VERDICT_PASS;
}

/* By the findings and gaps that name this GPU; with a NULL GPU, by those that name none. */
static enum verdict_kind own_status(const struct verdict *verdict, const struct node *node,
                                    const struct gpu *gpu)
{
    enum verdict_kind kind = node->finished ? VERDICT_PASS : VERDICT_INCOMPLETE;
    LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
        if (if_granted(node, (*finding)->on.gpu) == gpu)
            kind = graver(kind, kind_of((*finding)->severity, node));
    LIST_EACH(const struct gap, gap, verdict_on(verdict, node)->gaps)
        if (if_granted(node, gap->gpu) == gpu)
            kind = graver(kind, VERDICT_INCOMPLETE);
    return kind;
}

enum verdict_kind verdict_status_of_rest(const struct verdict *verdict, const struct node *node)
{
    return own_status(verdict, node, NULL);
}

enum verdict_kind verdict_status(const struct verdict *verdict, const struct node *node,
                                 const struct gpu *gpu)
{
    enum verdict_kind found = kind_of(verdict_severity(verdict, node, gpu), node);
    if (!gpu)
        return verdict_on(verdict, node)->gaps.count ? graver(found, VERDICT_INCOMPLETE) : found;
    /* A GPU that was not tested because its node failed is incomplete, not failed. */
    enum verdict_kind own = own_status(verdict, node, gpu);
    return own == VERDICT_INCOMPLETE ? own : graver(own, found);
}

const struct finding *reason_to_drain(const struct verdict *verdict, const struct node *node)
{
    LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
        if ((*finding)->severity == SEVERITY_FAIL && (*finding)->drains)
            return *finding;
    return NULL;
}

bool verdict_drains(const struct verdict *verdict, const struct node *node)
{
    return reason_to_drain(verdict, node);
}

char *reason_line(const struct finding *finding)
{
    char *line = xstrdup(causes[finding->cause].id);
    if (finding->on.nic)
        text_append(&line, " ", "%s", finding->on.nic);
    else if (finding->on.bus_id)
        text_append(&line, " ", "GPU %s", pci_format(finding->on.bus_id).text);
    text_append(&line, ": ", "%s", finding->evidence);
    if (strlen(line) > REASON_LIMIT)
        text_set(&line, "%.*s...", REASON_LIMIT - 3, line);
    return text_clean(line);
}
