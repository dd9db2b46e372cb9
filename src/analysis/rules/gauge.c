#include "analysis/rules/gauge.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/words.h"

/* Shares of the median. Where paths scatter widely, six sigmas would excuse even a trickle. */
static const struct limits BEYOND_NOISE = {0.25, 0.1};

bool path_is_typical(double gb_s, double senders_best, double receivers_best, double tolerance)
{
    return gb_s > 0 && gb_s >= (1 - 2 * tolerance) * fmax(senders_best, receivers_best);
}

void gauge_set_group(struct gauge *gauge, const struct group *group, double tolerance)
{
    if (!group || group->values.count < 2)
        return;
    gauge->median = group->median;
    gauge->like = limits_of_group(group, tolerance, 2 * tolerance);
    gauge->like.warn = fmax(gauge->like.warn, BEYOND_NOISE.warn * group->median);
    gauge->like.fail = fmax(gauge->like.fail, BEYOND_NOISE.fail * group->median);
}

bool gauge_applies(const struct gauge *gauge)
{
    return gauge->median > 0 || gauge->peak > 0 || gauge->profile > 0;
}

enum severity gauge_judge(const struct gauge *gauge, double gb_s)
{
    enum severity like = limits_judge(gauge->like, gb_s);
    enum severity physics = limits_judge(limits_of_peak(gauge->peak), gb_s);
    if (gb_s < gauge->profile)
        return SEVERITY_FAIL;
    return like > physics ? like : physics;
}

char *gauge_describe(const struct gauge *gauge, double gb_s)
{
    char *text = xasprintf("%s GB/s", number_words(gb_s).text);
    if (gb_s < gauge->like.warn)
        text_append(&text, "; ", "the median is %s (%.0f%%)", number_words(gauge->median).text,
                    100 * (gb_s / gauge->median - 1));
    if (limits_judge(limits_of_peak(gauge->peak), gb_s))
        text_append(&text, "; ", "the link carries %s", number_words(gauge->peak).text);
    if (gb_s < gauge->profile)
        text_append(&text, "; ", "the profile asks for %g", gauge->profile);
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

static void set_worst(struct figure *figure, const struct plot *plot)
{
    const struct gauge *gauge = &plot->gauge;
    figure->worst = plot->value;
    figure->worst_node = plot->node;
    figure->worst_gpu = plot->gpu;
    figure->severity = gauge_judge(gauge, plot->value);
    figure->warn_limit = figure->fail_limit = (struct fact){0};
    figure->limit_basis = NULL;
    figure->peak = gauge->peak;
    consider_limits(figure, gauge->like, "median");
    consider_limits(figure, limits_of_peak(gauge->peak), "peak");
    consider_limits(figure, (struct limits){0, gauge->profile}, "profile");
}

static struct figure *find_figure(struct verdict *verdict, const struct plot *plot)
{
    for (size_t i = verdict->figures.count; i > 0; i--) {
        struct figure *figure = &verdict->figures.at[i - 1];
        if (text_equal(figure->label, plot->label) && text_equal(figure->group, plot->group))
            return figure;
    }
    struct figure *figure = LIST_ADD(verdict->figures);
    figure->label = xstrdup(plot->label);
    figure->group = xstrdup(plot->group);
    figure->unit = plot->unit;
    figure->metric = plot->metric;
    return figure;
}

/* A GPU's paths come one after the other. Its own figure is that of the best. */
static void add_reading(struct figure *figure, const struct plot *plot)
{
    struct reading reading = {plot->node, plot->gpu, gauge_judge(&plot->gauge, plot->value)};
    struct reading *last =
        figure->readings.count ? &figure->readings.at[figure->readings.count - 1] : NULL;
    if (!last || last->gpu != plot->gpu)
        *LIST_ADD(figure->readings) = reading;
    else if (reading.severity < last->severity)
        *last = reading;
}

void figures_add_plot(struct verdict *verdict, const struct plot *plot)
{
    struct figure *figure = find_figure(verdict, plot);
    double sign = plot->lower_is_better ? -1 : 1;
    if (!figure->count || sign * plot->value < sign * figure->worst)
        set_worst(figure, plot);
    if (!figure->count || sign * plot->value > sign * figure->best)
        figure->best = plot->value;
    *LIST_ADD(figure->values) = plot->value;
    figure->count++;
    if (plot->gpu)
        add_reading(figure, plot);
}

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void figures_finish(struct verdict *verdict, size_t first)
{
    for (size_t i = first; i < verdict->figures.count; i++) {
        struct figure *figure = &verdict->figures.at[i];
        qsort(figure->values.at, figure->count, sizeof *figure->values.at, compare_values);
        figure->median = figure->values.at[figure->count / 2];
    }
}
