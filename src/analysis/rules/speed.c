/* One finding for each kind of slowness on a GPU, and the table of figures. */
#include <math.h>
#include <stdlib.h>

#include "analysis/rules/likeness.h"
#include "analysis/rules/pace.h"
#include "analysis/rules/rules.h"
#include "analysis/rules/speed.h"
#include "base/text.h"
#include "base/words.h"

enum {
    FIGURES_QUOTED = 3
};

enum cause_id speed_cause(enum metric_id metric)
{
    switch (metric_infos[metric].check) {
    case CHECK_MEMORY_BANDWIDTH:
    case CHECK_MEMORY_SWEEP:
        return CAUSE_MEMORY_SLOW;
    case CHECK_HOST_BANDWIDTH:
        return CAUSE_HOST_COPY_SLOW;
    case CHECK_LATENCY:
        return CAUSE_LATENCY_HIGH;
    case CHECK_PEER:
        return CAUSE_PEER_SLOW;
    default:
        return CAUSE_COMPUTE_SLOW;
    }
}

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
        bool here = finding->bus_id ? finding->bus_id == gpu->bus_id : !finding->nic;
        if (here && finding->severity > gravest && accounts_for(finding, slowness))
            gravest = finding->severity;
    }
    return gravest;
}

static void quote(char **evidence, const struct node *node, const struct grade *grade)
{
    const struct cohort *cohort = grade->cohort;
    const struct metric_info *info = &metric_infos[cohort->metric];
    text_append(evidence, " ", "%s %s %s, ", info->label, number_words(grade->value).text,
                info->unit);
    if (grade->basis == BASIS_MEDIAN)
        text_append(evidence, "", "median %s of %s (%+.0f%%).", number_words(cohort->median).text,
                    counted(cohort->count, "like GPU").text,
                    100 * (grade->value / cohort->median - 1));
    else if (grade->basis == BASIS_PEAK)
        text_append(evidence, "", "%.0f%% of the %s that its %s.", 100 * grade->value / grade->peak,
                    number_words(grade->peak).text,
                    cohort->metric == METRIC_MEMORY ? "clock and bus width give" : "link carries");
    else
        text_append(evidence, "", "%s the limit of %g in profile type %s.",
                    info->lower_is_better ? "over" : "under", grade->limits[BASIS_PROFILE].fail,
                    text_or(node->contract.name, "?"));
}

/* A warning elsewhere excuses a slow figure, but not one that breaks the profile. */
static bool excused(const struct grade *grade, enum severity explained)
{
    return explained >= (grade->basis == BASIS_PROFILE ? SEVERITY_FAIL : SEVERITY_WARN);
}

static void name_slowness(struct verdict *verdict, const struct node *node, const struct gpu *gpu,
                          const struct grade *grades, enum cause_id cause)
{
    enum severity explained = speed_explained(verdict, node, gpu, cause), gravest = SEVERITY_NONE;
    char *evidence = NULL;
    int slow = 0;
    bool softened = false;
    for (enum severity severity = SEVERITY_FAIL; severity >= SEVERITY_WARN; severity--)
        for (int metric = 0; metric < METRIC_COUNT; metric++) {
            const struct grade *grade = &grades[metric];
            if (grade->severity != severity || speed_cause(metric) != cause ||
                excused(grade, explained))
                continue;
            if (slow++ < FIGURES_QUOTED)
                quote(&evidence, node, grade);
            gravest = gravest ? gravest : severity;
            softened |= grade->softened;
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

/* Those that the value broke, or else those that it would meet first. */
static void set_limits(struct figure *figure, const struct grade *grade)
{
    static const char *const names[BASIS_COUNT] = {"median", "peak", "profile"};
    enum basis shown = grade->basis;
    double tightest = 0;
    for (int basis = 0; basis < BASIS_COUNT; basis++) {
        struct limits limits = grade->limits[basis];
        double limit = limits.fail > 0 ? limits.fail : limits.warn;
        shown = !grade->severity && limit > tightest ? (enum basis)basis : shown;
        tightest = fmax(tightest, limit);
    }
    figure->warn_limit = limit_fact(grade->limits[shown].warn);
    figure->fail_limit = limit_fact(grade->limits[shown].fail);
    figure->limit_basis = tightest > 0 ? names[shown] : NULL;
}

struct row {
    const struct cohort *cohort;
    struct figure figure;
};

static void tabulate(struct row *row, const struct node *node, const struct gpu *gpu,
                     const struct grade *grade)
{
    struct figure *figure = &row->figure;
    double sign = metric_infos[grade->cohort->metric].lower_is_better ? -1 : 1;
    if (!row->cohort || sign * grade->value < sign * figure->worst) {
        figure->worst = grade->value;
        figure->peak = grade->peak;
        figure->worst_node = node;
        figure->worst_gpu = gpu;
        figure->severity = grade->severity;
        set_limits(figure, grade);
    }
    if (!row->cohort || sign * grade->value > sign * figure->best)
        figure->best = grade->value;
    *LIST_ADD(figure->values) = grade->value;
    *LIST_ADD(figure->readings) = (struct reading){node, gpu, grade->severity};
    row->cohort = grade->cohort;
}

static void judge_gpu(struct verdict *verdict, const struct pace *pace, struct row *rows,
                      const struct node *node, const struct gpu *gpu)
{
    static const enum cause_id kinds[] = {CAUSE_MEMORY_SLOW, CAUSE_HOST_COPY_SLOW,
                                          CAUSE_COMPUTE_SLOW, CAUSE_LATENCY_HIGH};
    struct grade grades[METRIC_COUNT] = {0};
    struct node_findings *here = verdict_on(verdict, node);
    bool measured = false;
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        /* The rules of links judge peer copies, path by path. */
        if (metric == METRIC_PEER || !fact_known(gpu->metrics[metric]))
            continue;
        grades[metric] = pace_grade(pace, node, gpu, metric);
        tabulate(&rows[grades[metric].cohort->index], node, gpu, &grades[metric]);
        measured = true;
        if (grades[metric].severity)
            *LIST_ADD(here->slow) = (struct slow_figure){gpu, metric, grades[metric].severity};
    }
    for (size_t i = 0; here->slow.count && i < COUNT_OF(kinds); i++)
        name_slowness(verdict, node, gpu, grades, kinds[i]);
    if (grades[METRIC_H2D].cohort && likeness_from_afar(METRIC_H2D, node, gpu))
        verdict_add_untested(verdict, "the speed of host copies to GPUs far from the job's CPUs");
    if (measured && pace_exempt(gpu))
        verdict_add_untested(verdict, "the speed of %s",
                             gpu->parent_uuid ? "MIG slices" : "GPUs under MPS");
}

static void add_figures(struct verdict *verdict, const struct row *rows, size_t count,
                        enum metric_id metric)
{
    struct groups *models = groups_create();
    for (const struct row *row = rows; row < rows + count; row++)
        if (row->cohort && row->cohort->metric == metric)
            groups_add(models, row->cohort->model, 0);
    for (const struct row *row = rows; row < rows + count; row++) {
        const struct cohort *cohort = row->cohort;
        if (!cohort || cohort->metric != metric)
            continue;
        struct figure *figure = LIST_ADD(verdict->figures);
        *figure = row->figure;
        figure->label = xstrdup(metric_infos[metric].label);
        figure->unit = metric_infos[metric].unit;
        figure->metric = metric;
        figure->count = cohort->count;
        figure->median = cohort->median;
        figure->group = xstrdup(cohort->model);
        if (groups_find(models, cohort->model)->values.count > 1 && *cohort->traits)
            text_append(&figure->group, ", ", "%s", cohort->traits);
    }
    groups_destroy(models);
}

void rules_speed(struct verdict *verdict)
{
    struct pace *pace = pace_create(verdict->record);
    struct row *rows = xcalloc(pace_cohort_count(pace), sizeof *rows);
    LIST_EACH(const struct node, node, verdict->record->nodes)
        LIST_EACH(const struct gpu, gpu, node->gpus)
            judge_gpu(verdict, pace, rows, node, gpu);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        add_figures(verdict, rows, pace_cohort_count(pace), metric);
    free(rows);
    pace_destroy(pace);
}
