/* One finding for each kind of slowness on a GPU, and the table of figures. */
#include <math.h>
#include <stdlib.h>

#include "analysis/rules/gpu_metrics.h"
#include "analysis/rules/gpu_thresholds.h"
#include "analysis/rules/rules.h"
#include "base/string_map.h"
#include "base/text.h"
#include "base/words.h"

enum {
    FIGURES_QUOTED = 3
};

static bool accounts_for(const struct finding *finding, enum cause_id slowness)
{
    switch (finding->cause) {
    case CAUSE_GPU_IN_USE:
    case CAUSE_GPU_LOST:
    case CAUSE_GPU_HANG:
    case CAUSE_GPU_CRASH:
    case CAUSE_RESET_REQUIRED:
    case CAUSE_WRONG_DEVICE:
    case CAUSE_WRONG_RESULT:
    case CAUSE_MEMORY_CORRUPT:
    case CAUSE_XID:
        return finding->severity == SEVERITY_FAIL;
    case CAUSE_ECC_ERRORS:
        return finding->severity == SEVERITY_FAIL && slowness != CAUSE_HOST_COPY_SLOW;
    case CAUSE_POWER_LIMIT_LOW:
        return slowness == CAUSE_COMPUTE_SLOW;
    case CAUSE_THROTTLED:
        return slowness == CAUSE_COMPUTE_SLOW || slowness == CAUSE_MEMORY_SLOW;
    case CAUSE_PCIE_DEGRADED:
        return slowness == CAUSE_HOST_COPY_SLOW || slowness == CAUSE_LATENCY_HIGH ||
               slowness == CAUSE_PEER_SLOW;
    default:
        return false;
    }
}

enum severity speed_explained(const struct verdict *verdict, const struct node *node,
                              const struct gpu *gpu, enum cause_id slowness)
{
    enum severity gravest = SEVERITY_NONE;
    LIST_EACH(struct finding *, each, verdict_on(verdict, node)->all) {
        const struct finding *finding = *each;
        bool here = finding->on.bus_id ? finding->on.bus_id == gpu->bus_id : !finding->on.nic;
        if (here && finding->severity > gravest && accounts_for(finding, slowness))
            gravest = finding->severity;
    }
    return gravest;
}

static void quote(char **evidence, const struct node *node, const struct assessment *assessment)
{
    const struct like_group *group = assessment->group;
    const struct metric_info *info = &metric_infos[group->metric];
    text_append(evidence, " ", "%s %s %s, ", info->label, number_words(assessment->value).text,
                info->unit);
    if (assessment->basis == BASIS_MEDIAN)
        text_append(evidence, "", "median %s of %s (%+.0f%%).", number_words(group->median).text,
                    counted(group->count, "like GPU").text,
                    100 * (assessment->value / group->median - 1));
    else if (assessment->basis == BASIS_PEAK)
        text_append(evidence, "", "%.0f%% of the %s that its %s.",
                    100 * assessment->value / assessment->peak, number_words(assessment->peak).text,
                    group->metric == METRIC_MEMORY ? "clock and bus width give" : "link carries");
    else
        text_append(evidence, "", "%s the limit of %g in profile type %s.",
                    info->lower_is_better ? "over" : "under",
                    assessment->limits[BASIS_PROFILE].fail, text_or(node->contract.name, "?"));
}

/* A warning that explains a slow figure hides it; only a failure hides a breach of the profile. */
static bool excused(const struct assessment *assessment, enum severity explained)
{
    return explained >= (assessment->basis == BASIS_PROFILE ? SEVERITY_FAIL : SEVERITY_WARN);
}

static void name_slowness(struct verdict *verdict, const struct node *node, const struct gpu *gpu,
                          const struct assessment *assessments, enum cause_id cause)
{
    enum severity explained = speed_explained(verdict, node, gpu, cause), gravest = SEVERITY_NONE;
    char *evidence = NULL;
    int slow = 0;
    bool softened = false;
    for (enum severity severity = SEVERITY_FAIL; severity >= SEVERITY_WARN; severity--)
        for (int metric = 0; metric < GPU_METRIC_COUNT; metric++) {
            const struct assessment *assessment = &assessments[metric];
            if (assessment->severity != severity || speed_cause(metric) != cause ||
                excused(assessment, explained))
                continue;
            if (slow++ < FIGURES_QUOTED)
                quote(&evidence, node, assessment);
            gravest = gravest ? gravest : severity;
            softened |= assessment->softened;
        }
    if (slow > FIGURES_QUOTED)
        text_append(&evidence, " ", "Also slow: %d more of its figures.", slow - FIGURES_QUOTED);
    if (softened && gravest == SEVERITY_WARN)
        text_append(&evidence, " ", "This is %s, so others may be using the path.",
                    node->system.virtual_machine ? "a VM" : "part of a node");
    if (evidence)
        verdict_add(verdict, cause, node, gpu, "%s", evidence)->severity = gravest;
    free(evidence);
}

static struct fact limit_fact(double limit)
{
    return limit > 0 ? fact_of(limit) : (struct fact){0};
}

/* Shows the limits of the basis that the value broke, or else of the tightest basis. */
static void set_limits(struct figure *figure, const struct assessment *assessment)
{
    static const char *const names[BASIS_COUNT] = {"median", "peak", "profile"};
    enum basis shown = assessment->basis;
    double tightest = 0;
    for (int basis = 0; basis < BASIS_COUNT; basis++) {
        struct limits limits = assessment->limits[basis];
        double limit = limits.fail > 0 ? limits.fail : limits.warn;
        shown = !assessment->severity && limit > tightest ? (enum basis)basis : shown;
        tightest = fmax(tightest, limit);
    }
    figure->warn_limit = limit_fact(assessment->limits[shown].warn);
    figure->fail_limit = limit_fact(assessment->limits[shown].fail);
    figure->limit_basis = tightest > 0 ? names[shown] : NULL;
}

struct group_figure {
    const struct like_group *group;
    struct figure figure;
};

static void add_to_figure(struct group_figure *entry, const struct node *node,
                          const struct gpu *gpu, const struct assessment *assessment)
{
    struct figure *figure = &entry->figure;
    double sign = metric_infos[assessment->group->metric].lower_is_better ? -1 : 1;
    if (!entry->group || sign * assessment->value < sign * figure->worst) {
        figure->worst = assessment->value;
        figure->peak = assessment->peak;
        figure->worst_node = node;
        figure->worst_gpu = gpu;
        figure->severity = assessment->severity;
        set_limits(figure, assessment);
    }
    if (!entry->group || sign * assessment->value > sign * figure->best)
        figure->best = assessment->value;
    *LIST_ADD(figure->values) = assessment->value;
    *LIST_ADD(figure->readings) = (struct reading){node, gpu, assessment->severity};
    entry->group = assessment->group;
}

static void judge_gpu(struct verdict *verdict, const struct gpu_thresholds *thresholds,
                      struct group_figure *entries, const struct node *node, const struct gpu *gpu)
{
    static const enum cause_id kinds[] = {CAUSE_MEMORY_SLOW, CAUSE_HOST_COPY_SLOW,
                                          CAUSE_COMPUTE_SLOW, CAUSE_LATENCY_HIGH};
    struct assessment assessments[GPU_METRIC_COUNT] = {0};
    struct node_findings *here = verdict_on(verdict, node);
    bool measured = false;
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        /* peer_copies.c judges these, path by path. */
        if (metric == METRIC_PEER || !fact_known(gpu->metrics[metric]))
            continue;
        assessments[metric] = gpu_assess(thresholds, node, gpu, metric);
        add_to_figure(&entries[assessments[metric].group->index], node, gpu, &assessments[metric]);
        measured = true;
        if (assessments[metric].severity)
            *LIST_ADD(here->slow) = (struct slow_figure){gpu, metric, assessments[metric].severity};
    }
    for (size_t i = 0; here->slow.count && i < COUNT_OF(kinds); i++)
        name_slowness(verdict, node, gpu, assessments, kinds[i]);
    if (assessments[METRIC_H2D].group && measured_from_far_cpus(METRIC_H2D, node, gpu))
        verdict_add_untested(verdict, "the speed of host copies to GPUs far from the job's CPUs");
    if (measured && gpu_speed_exempt(gpu))
        verdict_add_untested(verdict, "the speed of %s",
                             gpu->parent_uuid ? "MIG slices" : "GPUs under MPS");
}

static void add_figures(struct verdict *verdict, const struct group_figure *entries, size_t count,
                        enum metric_id metric)
{
    struct string_map models = {0}; /* how many groups each has */
    for (const struct group_figure *entry = entries; entry < entries + count; entry++)
        if (entry->group && entry->group->metric == metric)
            string_map_increment(&models, entry->group->model);
    for (const struct group_figure *entry = entries; entry < entries + count; entry++) {
        const struct like_group *group = entry->group;
        if (!group || group->metric != metric)
            continue;
        struct figure *figure = LIST_ADD(verdict->figures);
        *figure = entry->figure;
        figure->label = xstrdup(metric_infos[metric].label);
        figure->unit = metric_infos[metric].unit;
        figure->metric = metric;
        figure->count = group->count;
        figure->median = group->median;
        figure->group = xstrdup(group->model);
        size_t of_model = 0;
        string_map_get(&models, group->model, &of_model);
        if (of_model > 1 && *group->traits)
            text_append(&figure->group, ", ", "%s", group->traits);
    }
    string_map_release(&models);
}

void rules_gpu_speed(struct verdict *verdict)
{
    struct gpu_thresholds *thresholds = gpu_thresholds_create(verdict->record);
    struct group_figure *entries = xcalloc(gpu_thresholds_group_count(thresholds), sizeof *entries);
    LIST_EACH(const struct node, node, verdict->record->nodes)
        LIST_EACH(const struct gpu, gpu, node->gpus)
            judge_gpu(verdict, thresholds, entries, node, gpu);
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++)
        add_figures(verdict, entries, gpu_thresholds_group_count(thresholds), metric);
    free(entries);
    gpu_thresholds_destroy(thresholds);
}
