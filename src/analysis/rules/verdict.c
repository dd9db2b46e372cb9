#include "analysis/rules/verdict.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/rules/rules.h"
#include "base/status.h"
#include "base/text.h"

static void (*const families[])(struct verdict *) = {
    rules_missing_nodes, rules_driver,    rules_gpu_count, rules_job_launch,   rules_gpu_state,
    rules_results,       rules_gpu_speed, rules_links,     rules_expectations, rules_coverage,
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

struct finding *verdict_add(struct verdict *verdict, enum cause_id cause, const struct node *node,
                            const struct gpu *gpu, const char *evidence, ...)
{
    va_list args;
    va_start(args, evidence);
    struct finding *finding = xcalloc(1, sizeof *finding);
    *finding = (struct finding){
        .cause = cause,
        .severity = causes[cause].severity,
        .drains = causes[cause].drains,
        .node = node,
        .gpu = gpu,
        .bus_id = gpu ? gpu->bus_id : 0,
        .evidence = xvasprintf(evidence, args),
        .fix = xstrdup(causes[cause].fix),
    };
    va_end(args);
    struct node_findings *here = verdict_on(verdict, node);
    *LIST_ADD(here->all) = finding;
    return finding;
}

static bool concerns(const struct finding *finding, const struct gpu *gpu)
{
    if (!gpu || finding->gpu)
        return !gpu || finding->gpu == gpu;
    if (finding->bus_id)
        return finding->bus_id == gpu->bus_id;
    return !finding->nic && !finding->peer;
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
        bool counts = !gpu || (concerns(finding, gpu) && (finding->gpu || !spares_gpus(finding)));
        if (counts && finding->severity > gravest)
            gravest = finding->severity;
    }
    return gravest;
}

bool verdict_drains(const struct verdict *verdict, const struct node *node)
{
    LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
        if ((*finding)->severity == SEVERITY_FAIL && (*finding)->drains)
            return true;
    return false;
}

void verdict_add_gap(struct verdict *verdict, const struct node *node, const struct gpu *gpu,
                     const char *reason, ...)
{
    va_list args;
    va_start(args, reason);
    struct gap gap = {node, gpu, xvasprintf(reason, args)};
    va_end(args);
    struct node_findings *here = verdict_on(verdict, node);
    *LIST_ADD(verdict->gaps) = gap;
    *LIST_ADD(here->gaps) = gap;
}

void verdict_add_untested(struct verdict *verdict, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    LIST_EACH(char *, known, verdict->not_tested)
        if (strcmp(*known, text) == 0) {
            free(text);
            return;
        }
    *LIST_ADD(verdict->not_tested) = text;
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = *(struct finding *const *)left, *b = *(struct finding *const *)right;
    if (a->severity != b->severity)
        return a->severity > b->severity ? -1 : 1;
    if (a->cause != b->cause)
        return a->cause < b->cause ? -1 : 1;
    if (a->node != b->node)
        return a->node < b->node ? -1 : 1;
    if (a->bus_id != b->bus_id)
        return a->bus_id < b->bus_id ? -1 : 1;
    int by_nic = strcmp(text_or(a->nic, ""), text_or(b->nic, ""));
    return by_nic ? by_nic : strcmp(a->evidence, b->evidence);
}

static void conclude(struct verdict *verdict)
{
    verdict->kind = verdict->gaps.count ? VERDICT_INCOMPLETE : VERDICT_PASS;
    LIST_EACH(const struct node, node, verdict->record->nodes) {
        LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
            *LIST_ADD(verdict->findings) = *finding;
        enum severity severity = verdict_severity(verdict, node, NULL);
        if (severity_fails(severity, node))
            verdict->kind = VERDICT_FAIL;
        else if (severity == SEVERITY_WARN && verdict->kind == VERDICT_PASS)
            verdict->kind = VERDICT_WARN;
    }
    if (verdict->findings.count)
        qsort(verdict->findings.at, verdict->findings.count, sizeof *verdict->findings.at,
              compare_findings);
}

struct verdict *diagnose(const struct record *record)
{
    struct verdict *verdict = xcalloc(1, sizeof *verdict);
    verdict->record = record;
    verdict->by_node = xcalloc(record->nodes.count + 1, sizeof *verdict->by_node);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        families[i](verdict);
    conclude(verdict);
    return verdict;
}

void verdict_destroy(struct verdict *verdict)
{
    LIST_EACH(struct finding *, finding, verdict->findings) {
        free((*finding)->nic);
        free((*finding)->peer);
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
