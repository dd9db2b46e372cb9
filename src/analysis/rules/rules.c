/* Runs the rules in their order, and draws the verdict from what they found. */
#include "analysis/rules/rules.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/engine/cards.h"
#include "base/statistics.h"
#include "base/text.h"

static rule_function *const rules[] = {
    rules_missing_nodes, rules_driver,         rules_gpu_usage,
    rules_gpu_count,     rules_job_launch,     rules_gpu_errors,
    rules_gpu_power,     rules_pcie_links,     rules_drift,
    rules_failed_calls,  rules_wrong_data,     rules_gpu_speed,
    rules_nvlinks,       rules_peer_copies,    rules_rdma_ports,
    rules_transports,    rules_node_transfers, rules_collectives,
    rules_regressions,   rules_history,        rules_profile_versions,
    rules_coverage,
};

struct finding *verdict_add(struct verdict *verdict, enum cause_id cause, const struct node *node,
                            const struct gpu *gpu, const char *evidence, ...)
{
    va_list args;
    va_start(args, evidence);
    struct finding *finding = xcalloc(1, sizeof *finding);
    *finding = (struct finding){
        .cause = cause,
        .severity = causes[cause].severity,
        .drains = causes[cause].traits & FAULT_DRAINS,
        .lasts = causes[cause].traits & FAULT_WRONG_DATA,
        .on = subject_of(node, gpu),
        .checks = causes[cause].checks,
        .evidence = xvasprintf(evidence, args),
        .fix = xstrdup(causes[cause].fix),
    };
    va_end(args);
    struct node_findings *here = verdict_on(verdict, node);
    *LIST_ADD(here->all) = finding;
    return finding;
}

bool cause_alarms(const struct verdict *verdict, enum cause_id cause, const struct node *node,
                  const struct gpu *gpu)
{
    const struct finding *finding = verdict_find(verdict, cause, node, gpu);
    return finding && finding->severity > SEVERITY_NOTE;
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
    if (a->on.node != b->on.node)
        return a->on.node < b->on.node ? -1 : 1;
    if (a->on.bus_id != b->on.bus_id)
        return a->on.bus_id < b->on.bus_id ? -1 : 1;
    int by_nic = strcmp(text_or(a->on.nic, ""), text_or(b->on.nic, ""));
    return by_nic ? by_nic : strcmp(a->evidence, b->evidence);
}

/* The figures of paths grow value by value; the others have their medians already. */
static void set_medians(struct verdict *verdict)
{
    LIST_EACH(struct figure, figure, verdict->figures)
        if (!figure->median)
            figure->median = sort_for_median(figure->values.at, figure->values.count);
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
    verdict->cards = cards_list(record);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        rules[i](verdict);
    cards_release(&verdict->cards);
    set_medians(verdict);
    conclude(verdict);
    return verdict;
}
