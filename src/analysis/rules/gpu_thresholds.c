/* Groups like GPUs, and assesses each GPU's figures. */
#include "analysis/rules/gpu_thresholds.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/rules/gpu_metrics.h"
#include "base/string_map.h"
#include "base/text.h"

/* GPUs of one model with equal traits of one set. They form a group for each metric of that set. */
struct like_gpus {
    const char *model;
    char *traits;
    struct groups *values; /* by the metric's name */
    struct like_group groups[GPU_METRIC_COUNT];
};

struct member {
    struct like_gpus *likes[TRAIT_SET_COUNT];
};

struct gpu_thresholds {
    const struct record *record;
    struct member **members; /* by node, then by GPU */
    struct string_map index; /* from a key to its position in `likes` */
    LIST(struct like_gpus *) likes;
    size_t group_count;
};

static struct like_gpus *find_like_gpus(struct gpu_thresholds *thresholds, enum trait_set set,
                                        const struct node *node, const struct gpu *gpu)
{
    const char *model = text_or(gpu->name, "unknown model");
    char *traits = traits_describe(set, node, gpu);
    char *key = xasprintf("%d\n%s\n%s", set, model, traits);
    size_t position = string_map_intern(&thresholds->index, key);
    if (position == thresholds->likes.count) {
        struct like_gpus *like = xcalloc(1, sizeof *like);
        like->model = model;
        like->traits = xstrdup(traits);
        like->values = groups_create();
        *LIST_ADD(thresholds->likes) = like;
    }
    free(key);
    free(traits);
    return thresholds->likes.at[position];
}

static void add_to_groups(struct gpu_thresholds *thresholds, const struct node *node,
                          const struct gpu *gpu, struct member *member)
{
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        if (!fact_known(gpu->metrics[metric]))
            continue;
        struct like_gpus **like = &member->likes[trait_set_of(metric)];
        if (!*like)
            *like = find_like_gpus(thresholds, trait_set_of(metric), node, gpu);
        groups_add((*like)->values, metric_name(metric), gpu->metrics[metric].value);
    }
}

static void form_groups(struct gpu_thresholds *thresholds, struct like_gpus *like)
{
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        const struct group *all = groups_find(like->values, metric_name(metric));
        if (!all)
            continue;
        double tolerance = metric_tolerance(metric);
        like->groups[metric] = (struct like_group){
            .index = thresholds->group_count++,
            .metric = metric,
            .model = like->model,
            .traits = like->traits,
            .count = all->values.count,
            .median = all->median,
        };
        if (tolerance > 0 && all->values.count > 1)
            like->groups[metric].limits = limits_of_group(all, tolerance, 2 * tolerance);
    }
    groups_destroy(like->values);
    like->values = NULL;
}

struct gpu_thresholds *gpu_thresholds_create(const struct record *record)
{
    struct gpu_thresholds *thresholds = xcalloc(1, sizeof *thresholds);
    thresholds->record = record;
    thresholds->members = xcalloc(record->nodes.count, sizeof *thresholds->members);
    for (size_t n = 0; n < record->nodes.count; n++) {
        const struct node *node = &record->nodes.at[n];
        thresholds->members[n] = xcalloc(node->gpus.count, sizeof **thresholds->members);
        for (size_t g = 0; g < node->gpus.count; g++)
            add_to_groups(thresholds, node, &node->gpus.at[g], &thresholds->members[n][g]);
    }
    LIST_EACH(struct like_gpus *, like, thresholds->likes)
        form_groups(thresholds, *like);
    return thresholds;
}

void gpu_thresholds_destroy(struct gpu_thresholds *thresholds)
{
    for (size_t n = 0; n < thresholds->record->nodes.count; n++)
        free(thresholds->members[n]);
    LIST_EACH(struct like_gpus *, like, thresholds->likes) {
        free((*like)->traits);
        free(*like);
    }
    string_map_release(&thresholds->index);
    free(thresholds->likes.at);
    free(thresholds->members);
    free(thresholds);
}

size_t gpu_thresholds_group_count(const struct gpu_thresholds *thresholds)
{
    return thresholds->group_count;
}

/*
 * The mean of the like GPUs on the same socket. Switches and hosts divide bandwidth unevenly, and
 * what one GPU loses there another gains.
 */
static double mean_of_sharers(const struct node *node, const struct member *members,
                              const struct gpu *gpu, enum metric_id metric)
{
    const struct like_gpus *like = members[gpu - node->gpus.at].likes[TRAITS_HOST_UPLINK];
    double sum = 0, count = 0;
    for (size_t g = 0; g < node->gpus.count; g++) {
        const struct gpu *other = &node->gpus.at[g];
        if (members[g].likes[TRAITS_HOST_UPLINK] == like && fact_known(other->metrics[metric]) &&
            text_equal(other->locality.cpus, gpu->locality.cpus)) {
            sum += other->metrics[metric].value;
            count++;
        }
    }
    return sum / count;
}

static void consider(struct assessment *assessment, enum basis basis, enum severity severity)
{
    if (severity > assessment->severity) {
        assessment->severity = severity;
        assessment->basis = basis;
    }
}

static void soften_if_shared(struct assessment *assessment, const struct node *node,
                             enum metric_id metric)
{
    if (!node_is_shared(node) || metric_infos[metric].check != CHECK_HOST_BANDWIDTH)
        return;
    assessment->limits[BASIS_MEDIAN].fail = assessment->limits[BASIS_PEAK].fail = 0;
    assessment->softened = assessment->severity == SEVERITY_FAIL;
    if (assessment->softened)
        assessment->severity = SEVERITY_WARN;
}

static void apply_profile(struct assessment *assessment, struct fact limit, enum metric_id metric)
{
    if (!fact_known(limit))
        return;
    assessment->limits[BASIS_PROFILE].fail = limit.value;
    if (metric_infos[metric].lower_is_better ? assessment->value > limit.value
                                             : assessment->value < limit.value) {
        assessment->severity = SEVERITY_FAIL;
        assessment->basis = BASIS_PROFILE;
        assessment->softened = false;
    }
}

struct assessment gpu_assess(const struct gpu_thresholds *thresholds, const struct node *node,
                             const struct gpu *gpu, enum metric_id metric)
{
    if (!fact_known(gpu->metrics[metric]))
        return (struct assessment){0};
    const struct member *members = thresholds->members[node - thresholds->record->nodes.at];
    enum trait_set set = trait_set_of(metric);
    struct assessment assessment = {
        .group = &members[gpu - node->gpus.at].likes[set]->groups[metric],
        .value = gpu->metrics[metric].value,
    };
    if (gpu_speed_exempt(gpu))
        return assessment;

    assessment.peak = metric_peak(metric, gpu);
    if (measured_from_far_cpus(metric, node, gpu)) {
        /* Distance can cost half the rate, and differs from one grant to the next. */
        assessment.limits[BASIS_PEAK].warn = limits_of_peak(assessment.peak).fail;
        consider(&assessment, BASIS_PEAK,
                 limits_judge(assessment.limits[BASIS_PEAK], assessment.value));
        return assessment;
    }
    assessment.limits[BASIS_MEDIAN] = assessment.group->limits;
    assessment.limits[BASIS_PEAK] = limits_of_peak(assessment.peak);
    double compared = assessment.value;
    if (set == TRAITS_HOST_UPLINK && compared < assessment.group->limits.warn)
        compared = fmax(compared, mean_of_sharers(node, members, gpu, metric));
    consider(&assessment, BASIS_MEDIAN, limits_judge(assessment.limits[BASIS_MEDIAN], compared));
    consider(&assessment, BASIS_PEAK,
             limits_judge(assessment.limits[BASIS_PEAK], assessment.value));
    soften_if_shared(&assessment, node, metric);
    apply_profile(&assessment, node->contract.limits[metric], metric);
    return assessment;
}
