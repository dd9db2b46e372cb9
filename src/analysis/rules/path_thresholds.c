/* Judges and describes the speed and errors of a path, and adds it to the verdict's figures. */
#include "analysis/rules/path_thresholds.h"

#include <math.h>

#include "base/text.h"
#include "base/words.h"

/* Shares of the median that always warn and fail, however widely the paths scatter. */
static const struct limits BEYOND_NOISE = {0.25, 0.1};

/* Errors on a link in one run, or in each such span of a longer run. */
static const double ERRORS_TO_WARN = 10, ERRORS_TO_FAIL = 100, ERROR_SPAN_SECONDS = 300;

enum severity link_errors_severity(const struct node *node, double grown)
{
    double errors = grown / fmax(node->seconds / ERROR_SPAN_SECONDS, 1);
    if (errors >= ERRORS_TO_WARN)
        return errors >= ERRORS_TO_FAIL ? SEVERITY_FAIL : SEVERITY_WARN;
    return errors > 0 ? SEVERITY_NOTE : SEVERITY_NONE;
}

bool path_is_typical(double gb_s, double senders_best, double receivers_best, double tolerance)
{
    return gb_s > 0 && gb_s >= (1 - 2 * tolerance) * fmax(senders_best, receivers_best);
}

void threshold_set_group(struct threshold *threshold, const struct group *group, double tolerance)
{
    if (!group || group->values.count < 2)
        return;
    threshold->median = group->median;
    threshold->like = limits_of_group(group, tolerance, 2 * tolerance);
    threshold->like.warn = fmax(threshold->like.warn, BEYOND_NOISE.warn * group->median);
    threshold->like.fail = fmax(threshold->like.fail, BEYOND_NOISE.fail * group->median);
}

bool threshold_applies(const struct threshold *threshold)
{
    return threshold->median > 0 || threshold->peak > 0 || threshold->profile > 0;
}

enum severity threshold_judge(const struct threshold *threshold, double gb_s)
{
    enum severity like = limits_judge(threshold->like, gb_s);
    enum severity physics = limits_judge(limits_of_peak(threshold->peak), gb_s);
    if (gb_s < threshold->profile)
        return SEVERITY_FAIL;
    return like > physics ? like : physics;
}

char *threshold_describe(const struct threshold *threshold, double gb_s)
{
    char *text = xasprintf("%s GB/s", number_words(gb_s).text);
    if (gb_s < threshold->like.warn)
        text_append(&text, "; ", "the median is %s (%.0f%%)", number_words(threshold->median).text,
                    100 * (gb_s / threshold->median - 1));
    if (limits_judge(limits_of_peak(threshold->peak), gb_s))
        text_append(&text, "; ", "the link carries %s", number_words(threshold->peak).text);
    if (gb_s < threshold->profile)
        text_append(&text, "; ", "the profile asks for %g", threshold->profile);
    return text;
}

char *path_describe_failure(const struct result *result)
{
    if (!result->mismatches.count)
        return failure_describe(&result->failure);
    const struct mismatch *wrong = &result->mismatches.at[0];
    return xasprintf("%.0f wrong word%s, in bits %#llx", wrong->count, wrong->count == 1 ? "" : "s",
                     wrong->bits);
}

static void consider_limits(struct figure *figure, struct limits limits, const char *basis)
{
    if (limits.warn > fact_or(figure->warn_limit, 0)) {
        figure->warn_limit = fact_of(limits.warn);
        figure->limit_basis = fact_known(figure->fail_limit) ? figure->limit_basis : basis;
    }
    if (limits.fail > fact_or(figure->fail_limit, 0)) {
        figure->fail_limit = fact_of(limits.fail);
        figure->limit_basis = basis;
    }
}

static void set_worst(struct figure *figure, const struct data_point *point)
{
    const struct threshold *threshold = &point->threshold;
    figure->worst = point->value;
    figure->worst_node = point->node;
    figure->worst_gpu = point->gpu;
    figure->severity = threshold_judge(threshold, point->value);
    figure->warn_limit = figure->fail_limit = (struct fact){0};
    figure->limit_basis = NULL;
    figure->peak = threshold->peak;
    consider_limits(figure, threshold->like, "median");
    consider_limits(figure, limits_of_peak(threshold->peak), "peak");
    consider_limits(figure, (struct limits){0, threshold->profile}, "profile");
}

static struct figure *find_figure(struct verdict *verdict, const struct data_point *point)
{
    for (size_t i = verdict->figures.count; i > 0; i--) {
        struct figure *figure = &verdict->figures.at[i - 1];
        if (text_equal(figure->label, point->label) && text_equal(figure->group, point->group))
            return figure;
    }
    struct figure *figure = LIST_ADD(verdict->figures);
    figure->label = xstrdup(point->label);
    figure->group = xstrdup(point->group);
    figure->unit = point->unit;
    figure->metric = point->metric;
    return figure;
}

/* A GPU's paths are added one after the other. Its reading has the severity of the best of them. */
static void add_reading(struct figure *figure, const struct data_point *point)
{
    struct reading reading = {point->node, point->gpu,
                              threshold_judge(&point->threshold, point->value)};
    struct reading *last =
        figure->readings.count ? &figure->readings.at[figure->readings.count - 1] : NULL;
    if (!last || last->gpu != point->gpu)
        *LIST_ADD(figure->readings) = reading;
    else if (reading.severity < last->severity)
        *last = reading;
}

void figures_add_point(struct verdict *verdict, const struct data_point *point)
{
    struct figure *figure = find_figure(verdict, point);
    double sign = point->lower_is_better ? -1 : 1;
    if (!figure->count || sign * point->value < sign * figure->worst)
        set_worst(figure, point);
    if (!figure->count || sign * point->value > sign * figure->best)
        figure->best = point->value;
    *LIST_ADD(figure->values) = point->value;
    figure->count++;
    if (point->gpu)
        add_reading(figure, point);
}
