/* GPUs that are slower than in the baseline, or have counted more errors. */
#include <math.h>
#include <stdlib.h>

#include "analysis/engine/cards.h"
#include "analysis/engine/groups.h"
#include "analysis/rules/gpu_metrics.h"
#include "analysis/rules/rules.h"
#include "base/text.h"
#include "base/words.h"

/* The figure now as a share of the figure then, or 0 if the two cannot be compared. */
static double share_kept(const struct node *node, const struct gpu *gpu, enum metric_id metric)
{
    double now = fact_or(gpu->metrics[metric], 0), then = fact_or(gpu->baseline.metrics[metric], 0);
    /* These depend on which other GPUs took part. */
    bool depends_on_others = trait_set_of(metric) == TRAITS_HOST_UPLINK ||
                             (metric == METRIC_PEER && !node->launch.whole_node);
    bool comparable = now > 0 && then > 0 && metric_tolerance(metric) > 0 &&
                      !gpu_speed_exempt(gpu) && !measured_from_far_cpus(metric, node, gpu);
    return comparable && !depends_on_others && isfinite(now / then) ? now / then : 0;
}

/* For each metric, the share of its baseline figure that a GPU must keep. Scatter lowers it. */
static void find_limits(const struct record *record, double *limits)
{
    struct groups *shares = groups_create();
    LIST_EACH(const struct node, node, record->nodes)
        LIST_EACH(const struct gpu, gpu, node->gpus)
            for (int metric = 0; gpu->baseline.found && metric < GPU_METRIC_COUNT; metric++)
                if (share_kept(node, gpu, metric) > 0)
                    groups_add(shares, metric_name(metric), share_kept(node, gpu, metric));
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        const struct group *all = groups_find(shares, metric_name(metric));
        struct group unchanged = all ? *all : (struct group){0};
        unchanged.median = 1;
        limits[metric] = limits_of_group(&unchanged, metric_tolerance(metric), 1).warn;
    }
    groups_destroy(shares);
}

static void add_change(char **changes, const char *what, const char *then, const char *now)
{
    if (then && now && !text_equal(then, now))
        text_append(changes, ", ", "%s %s to %s", what, then, now);
}

static void add_changes(char **evidence, const struct node *node, const struct gpu *gpu)
{
    const struct baseline *then = &gpu->baseline;
    char *changes = NULL;
    add_change(&changes, "driver", then->driver, node->system.driver_version);
    add_change(&changes, "VBIOS", then->vbios, gpu->state.vbios);
    add_change(&changes, "kernel", then->kernel, node->system.kernel);
    struct fact limit = gpu->state.power_limit_w;
    if (fact_known(then->power_limit_w) && fact_known(limit) &&
        then->power_limit_w.value != limit.value)
        text_append(&changes, ", ", "power limit %.0f to %.0f W", then->power_limit_w.value,
                    limit.value);
    text_append(evidence, " ", "Changed since the baseline: %s.", text_or(changes, "no version"));
    free(changes);
}

static void add_figure(char **evidence, const struct gpu *gpu, enum metric_id metric)
{
    double now = gpu->metrics[metric].value, then = gpu->baseline.metrics[metric].value;
    text_append(evidence, " ", "%s %s %s, was %s (%+.0f%%).", metric_infos[metric].label,
                number_words(now).text, metric_infos[metric].unit, number_words(then).text,
                100 * (now / then - 1));
}

static void add_counters(char **evidence, const struct verdict *verdict, const struct node *node,
                         const struct gpu *gpu)
{
    if (verdict_find(verdict, CAUSE_ECC_ERRORS, node, gpu) ||
        verdict_find(verdict, CAUSE_ROW_REMAP, node, gpu) || !card_begins(gpu, node->gpus.at))
        return;
    for (int id = 0; id < COUNTER_COUNT; id++) {
        struct fact then = gpu->baseline.counters[id], now = gpu->state.counters[id];
        if (fact_known(then) && fact_known(now) && now.value > then.value)
            text_append(evidence, " ", "The count of %s grew from %.0f to %.0f.",
                        counter_infos[id].label, then.value, now.value);
    }
}

static bool link_is_named(const struct verdict *verdict, const struct node *node)
{
    return verdict_find(verdict, CAUSE_PEER_SLOW, node, NULL) ||
           verdict_find(verdict, CAUSE_PEER_CORRUPT, node, NULL) ||
           verdict_find(verdict, CAUSE_NVLINK_DOWN, node, NULL) ||
           verdict_find(verdict, CAUSE_PCIE_DEGRADED, node, NULL);
}

static void compare(struct verdict *verdict, const struct node *node, const struct gpu *gpu,
                    const double *limits)
{
    char *evidence = NULL;
    const struct finding *last_extended = NULL;
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++) {
        double share = share_kept(node, gpu, metric);
        if (share == 0 || share >= limits[metric] ||
            speed_explained(verdict, node, gpu, speed_cause(metric)) >= SEVERITY_WARN ||
            (metric == METRIC_PEER && link_is_named(verdict, node)))
            continue;
        struct finding *slow = verdict_find(verdict, speed_cause(metric), node, gpu);
        if (!slow) {
            add_figure(&evidence, gpu, metric);
        } else if (slow != last_extended) {
            double then = gpu->baseline.metrics[metric].value;
            text_append(&slow->evidence, " ", "%s was %s in the baseline.",
                        metric_infos[metric].label, number_words(then).text);
            add_changes(&slow->evidence, node, gpu);
            last_extended = slow;
        }
    }
    add_counters(&evidence, verdict, node, gpu);
    if (!evidence)
        return;
    add_changes(&evidence, node, gpu);
    verdict_add(verdict, CAUSE_REGRESSED, node, gpu, "%s", evidence);
    free(evidence);
}

void rules_regressions(struct verdict *verdict)
{
    double limits[GPU_METRIC_COUNT];
    find_limits(verdict->record, limits);
    size_t known = 0, unknown = 0;
    LIST_EACH(const struct node, node, verdict->record->nodes)
        LIST_EACH(const struct gpu, gpu, node->gpus) {
            if (gpu->baseline.found)
                compare(verdict, node, gpu, limits);
            known += gpu->baseline.found || node->history.baseline_only.count;
            unknown += node->history.has_baseline && !gpu->baseline.found;
        }
    if (unknown && !known)
        verdict_add_gap(verdict, NULL, NULL, "the baseline has none of these GPUs");
    else if (unknown)
        verdict_add_untested(verdict, "change in %s that the baseline lacks",
                             counted(unknown, "GPU").text);
}
