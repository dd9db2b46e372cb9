#include "analysis/engine/figures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/engine/assess.h"
#include "base/statistics.h"
#include "base/string_map.h"

/* The limits that the value broke, or else the tightest. */
static void set_limits(struct figure *figure, const struct assessment *assessment)
{
    double tightest = 0;
    figure->basis = assessment->basis;
    for (enum basis basis = 0; basis < BASIS_COUNT && !assessment->severity; basis++) {
        struct limits limits = assessment->limits[basis];
        double limit = limits.fail > 0 ? limits.fail : limits.warn;
        if (limit > tightest && basis != BASIS_BASELINE) {
            figure->basis = basis;
            tightest = limit;
        }
    }
    if (figure->basis != BASIS_NONE)
        figure->limits = assessment->limits[figure->basis];
}

static bool is_worse(const struct measurement *a, const struct measurement *b, double sign)
{
    return a->severity != b->severity ? a->severity > b->severity
                                      : sign * a->value < sign * b->value;
}

static void summarise(const struct verdict *verdict, struct figure *figure)
{
    bool lower_is_better = metric_infos[figure->metric].lower_is_better;
    size_t count = figure->members.count;
    double *values = xcalloc(count, sizeof *values);
    figure->bases = (1U << BASIS_COUNT) - 1;
    figure->worst = figure->members.at[0];
    for (size_t i = 0; i < count; i++) {
        const struct measurement *member = figure->members.at[i];
        figure->bases &= member->bases;
        values[i] = member->value;
        if (is_worse(member, figure->worst, lower_is_better ? -1 : 1))
            figure->worst = member;
    }
    figure->median = sort_for_median(values, count);
    figure->best = values[lower_is_better ? 0 : count - 1];
    free(values);
    struct assessment assessment = assess(verdict, figure->worst);
    set_limits(figure, &assessment);
}

/* A model's name alone is enough where it has only one figure of the metric. */
static void shorten_names(struct figure *first, struct figure *end)
{
    struct string_map models = {0};
    for (int shortening = 0; shortening < 2; shortening++)
        for (struct figure *figure = first; figure < end; figure++) {
            char *model = xasprintf("%.*s", (int)figure->worst->group->model_length, figure->group);
            size_t count = 0;
            if (!shortening)
                string_map_increment(&models, model);
            else if (string_map_get(&models, model, &count) && count == 1)
                figure->group[strlen(model)] = '\0';
            free(model);
        }
    string_map_release(&models);
}

static void gather_metric(struct verdict *verdict, enum metric_id metric)
{
    struct string_map names = {0};
    size_t first = verdict->figures.count;
    LIST_EACH(struct like_group *, each, verdict->like_groups) {
        const struct like_group *group = *each;
        if (group->members.at[0]->metric != metric)
            continue;
        size_t position = first + string_map_intern(&names, group->name);
        if (position == verdict->figures.count)
            *LIST_ADD(verdict->figures) =
                (struct figure){.metric = metric, .group = xstrdup(group->name)};
        struct figure *figure = &verdict->figures.at[position];
        LIST_EACH(struct measurement *, member, group->members)
            *LIST_ADD(figure->members) = *member;
    }
    string_map_release(&names);
    for (size_t i = first; i < verdict->figures.count; i++)
        summarise(verdict, &verdict->figures.at[i]);
    if (verdict->figures.count > first)
        shorten_names(&verdict->figures.at[first], verdict->figures.at + verdict->figures.count);
}

void figures_gather(struct verdict *verdict)
{
    for (enum metric_id metric = 0; metric < METRIC_COUNT; metric++)
        gather_metric(verdict, metric);
}
