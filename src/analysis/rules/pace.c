#include "analysis/rules/pace.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/rules/likeness.h"
#include "base/text.h"

/* GPUs that are alike in one respect. They form a cohort for each metric that goes with it. */
struct family {
    const char *model;
    char *traits;
    struct groups *values; /* by the metric's name */
    struct cohort cohorts[METRIC_COUNT];
};

struct member {
    struct family *families[LIKENESS_COUNT];
};

struct pace {
    const struct record *record;
    struct member **members; /* by node, then by GPU */
    json_t *index;           /* from a family's key to its position */
    LIST(struct family *) families;
    size_t cohort_count;
};

double pace_tolerance(enum metric_id metric)
{
    /* The sweep is timed once, and to find wrong data. */
    if (metric == METRIC_SWEEP || metric_infos[metric].lower_is_better)
        return 0;
    return likeness_of(metric) == LIKE_COMPUTE ? 0.10 : 0.05;
}

bool pace_exempt(const struct gpu *gpu)
{
    return gpu->parent_uuid || gpu->inventory.mps_client;
}

static struct family *find_family(struct pace *pace, enum likeness likeness,
                                  const struct node *node, const struct gpu *gpu)
{
    const char *model = text_or(gpu->name, "unknown model");
    char *traits = likeness_traits(likeness, node, gpu);
    char *key = xasprintf("%d\n%s\n%s", likeness, model, traits);
    json_t *position = json_object_get(pace->index, key);
    if (!position) {
        position = json_integer((json_int_t)pace->families.count);
        json_object_set_new_nocheck(pace->index, key, position);
        struct family *family = xcalloc(1, sizeof *family);
        family->model = model;
        family->traits = xstrdup(traits);
        family->values = groups_create();
        *LIST_ADD(pace->families) = family;
    }
    free(key);
    free(traits);
    return pace->families.at[json_integer_value(position)];
}

static void enrol(struct pace *pace, const struct node *node, const struct gpu *gpu,
                  struct member *member)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (!fact_known(gpu->metrics[metric]))
            continue;
        struct family **family = &member->families[likeness_of(metric)];
        if (!*family)
            *family = find_family(pace, likeness_of(metric), node, gpu);
        groups_add((*family)->values, metric_name(metric), gpu->metrics[metric].value);
    }
}

static void form_cohorts(struct pace *pace, struct family *family)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        const struct group *all = groups_find(family->values, metric_name(metric));
        if (!all)
            continue;
        double tolerance = pace_tolerance(metric);
        family->cohorts[metric] = (struct cohort){
            .index = pace->cohort_count++,
            .metric = metric,
            .model = family->model,
            .traits = family->traits,
            .count = all->values.count,
            .median = all->median,
        };
        if (tolerance > 0 && all->values.count > 1)
            family->cohorts[metric].limits = limits_of_group(all, tolerance, 2 * tolerance);
    }
    groups_destroy(family->values);
    family->values = NULL;
}

struct pace *pace_create(const struct record *record)
{
    struct pace *pace = xcalloc(1, sizeof *pace);
    pace->record = record;
    pace->index = json_object();
    pace->members = xcalloc(record->nodes.count, sizeof *pace->members);
    for (size_t n = 0; n < record->nodes.count; n++) {
        const struct node *node = &record->nodes.at[n];
        pace->members[n] = xcalloc(node->gpus.count, sizeof **pace->members);
        for (size_t g = 0; g < node->gpus.count; g++)
            enrol(pace, node, &node->gpus.at[g], &pace->members[n][g]);
    }
    LIST_EACH(struct family *, family, pace->families)
        form_cohorts(pace, *family);
    return pace;
}

void pace_destroy(struct pace *pace)
{
    for (size_t n = 0; n < pace->record->nodes.count; n++)
        free(pace->members[n]);
    LIST_EACH(struct family *, family, pace->families) {
        free((*family)->traits);
        free(*family);
    }
    json_decref(pace->index);
    free(pace->families.at);
    free(pace->members);
    free(pace);
}

size_t pace_cohort_count(const struct pace *pace)
{
    return pace->cohort_count;
}

/* Switches and hosts share out bandwidth unevenly; what one GPU loses there, another gains. */
static double mean_of_sharers(const struct node *node, const struct member *members,
                              const struct gpu *gpu, enum metric_id metric)
{
    const struct family *family = members[gpu - node->gpus.at].families[LIKE_HOST_UPLINK];
    double sum = 0, count = 0;
    for (size_t g = 0; g < node->gpus.count; g++) {
        const struct gpu *other = &node->gpus.at[g];
        if (members[g].families[LIKE_HOST_UPLINK] == family && fact_known(other->metrics[metric]) &&
            text_equal(other->locality.cpus, gpu->locality.cpus)) {
            sum += other->metrics[metric].value;
            count++;
        }
    }
    return sum / count;
}

static void consider(struct grade *grade, enum basis basis, enum severity severity)
{
    if (severity > grade->severity) {
        grade->severity = severity;
        grade->basis = basis;
    }
}

static void soften_if_shared(struct grade *grade, const struct node *node, enum metric_id metric)
{
    bool shared = !node->launch.whole_node || node->system.virtual_machine;
    if (!shared || metric_infos[metric].check != CHECK_HOST_BANDWIDTH)
        return;
    grade->limits[BASIS_MEDIAN].fail = grade->limits[BASIS_PEAK].fail = 0;
    grade->softened = grade->severity == SEVERITY_FAIL;
    if (grade->softened)
        grade->severity = SEVERITY_WARN;
}

static void hold_to_profile(struct grade *grade, struct fact limit, enum metric_id metric)
{
    if (!fact_known(limit))
        return;
    grade->limits[BASIS_PROFILE].fail = limit.value;
    if (metric_infos[metric].lower_is_better ? grade->value > limit.value
                                             : grade->value < limit.value) {
        grade->severity = SEVERITY_FAIL;
        grade->basis = BASIS_PROFILE;
        grade->softened = false;
    }
}

struct grade pace_grade(const struct pace *pace, const struct node *node, const struct gpu *gpu,
                        enum metric_id metric)
{
    if (!fact_known(gpu->metrics[metric]))
        return (struct grade){0};
    const struct member *members = pace->members[node - pace->record->nodes.at];
    enum likeness likeness = likeness_of(metric);
    struct grade grade = {
        .cohort = &members[gpu - node->gpus.at].families[likeness]->cohorts[metric],
        .value = gpu->metrics[metric].value,
    };
    if (pace_exempt(gpu))
        return grade;

    grade.peak = likeness_peak(metric, gpu);
    if (likeness_from_afar(metric, node, gpu)) {
        /* Distance can cost half the rate, and differs from one grant to the next. */
        grade.limits[BASIS_PEAK].warn = limits_of_peak(grade.peak).fail;
        consider(&grade, BASIS_PEAK, limits_judge(grade.limits[BASIS_PEAK], grade.value));
        return grade;
    }
    grade.limits[BASIS_MEDIAN] = grade.cohort->limits;
    grade.limits[BASIS_PEAK] = limits_of_peak(grade.peak);
    double compared = grade.value;
    if (likeness == LIKE_HOST_UPLINK && compared < grade.cohort->limits.warn)
        compared = fmax(compared, mean_of_sharers(node, members, gpu, metric));
    consider(&grade, BASIS_MEDIAN, limits_judge(grade.limits[BASIS_MEDIAN], compared));
    consider(&grade, BASIS_PEAK, limits_judge(grade.limits[BASIS_PEAK], grade.value));
    soften_if_shared(&grade, node, metric);
    hold_to_profile(&grade, node->contract.limits[metric], metric);
    return grade;
}
