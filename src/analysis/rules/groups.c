#include "analysis/rules/groups.h"

#include <math.h>
#include <stdlib.h>

enum {
    SMALLEST_GROUP_TO_FAIL = 4,
    SIGMAS = 6
};
/* Of normal noise, the standard deviation over the median absolute deviation. */
static const double SIGMA_PER_DEVIATION = 1.4826;

struct entry {
    struct group group;
    bool summarised;
};

struct groups {
    json_t *index; /* from key to position */
    LIST(struct entry) entries;
};

struct groups *groups_create(void)
{
    struct groups *groups = xcalloc(1, sizeof *groups);
    groups->index = json_object();
    return groups;
}

void groups_destroy(struct groups *groups)
{
    LIST_EACH(struct entry, entry, groups->entries) {
        free(entry->group.key);
        free(entry->group.values.at);
    }
    free(groups->entries.at);
    json_decref(groups->index);
    free(groups);
}

static struct entry *find_entry(const struct groups *groups, const char *key)
{
    const json_t *position = json_object_get(groups->index, key);
    return position ? &groups->entries.at[json_integer_value(position)] : NULL;
}

void groups_add(struct groups *groups, const char *key, double value)
{
    struct entry *entry = find_entry(groups, key);
    if (!entry) {
        json_object_set_new_nocheck(groups->index, key,
                                    json_integer((json_int_t)groups->entries.count));
        entry = LIST_ADD(groups->entries);
        entry->group.key = xstrdup(key);
    }
    *LIST_ADD(entry->group.values) = value;
    entry->summarised = false;
}

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/*
 * A fault only ever slows a GPU down, so the noise is read off the faster half: else one slow node
 * of two would widen the limits until it passed. A batch of faster GPUs must not widen them either,
 * so the scatter of the half that is nearest to the median bounds it.
 */
static double estimate_sigma(const struct group *group)
{
    const double *values = group->values.at;
    size_t count = group->values.count, middle = count / 2;
    double to_quartile = values[middle + (count - middle - 1) / 2] - group->median;
    double scatter = INFINITY;
    for (size_t first = 0; first + (count - 1) / 2 < count; first++)
        scatter = fmin(scatter, fmax(group->median - values[first],
                                     values[first + (count - 1) / 2] - group->median));
    return SIGMA_PER_DEVIATION * fmin(to_quartile, scatter);
}

static void summarise(struct group *group)
{
    double *values = group->values.at;
    size_t count = group->values.count;
    qsort(values, count, sizeof *values, compare_values);
    group->median = values[count / 2];
    group->sigma = estimate_sigma(group);
    group->mode_count = 0;
    for (size_t i = 0, run = 0; i < count; i++) {
        run = i && values[i] == values[i - 1] ? run + 1 : 1;
        if (run >= group->mode_count) {
            group->mode = values[i];
            group->mode_count = run;
        }
    }
}

const struct group *groups_find(struct groups *groups, const char *key)
{
    struct entry *entry = find_entry(groups, key);
    if (!entry)
        return NULL;
    if (!entry->summarised)
        summarise(&entry->group);
    entry->summarised = true;
    return &entry->group;
}

struct limits limits_of_group(const struct group *group, double warn_share, double fail_share)
{
    double noise = SIGMAS * group->sigma;
    struct limits limits = {group->median - fmax(warn_share * group->median, noise),
                            group->median - fmax(fail_share * group->median, noise)};
    if (group->values.count < SMALLEST_GROUP_TO_FAIL)
        limits.fail = 0;
    return (struct limits){fmax(limits.warn, 0), fmax(limits.fail, 0)};
}

struct limits limits_of_peak(double peak)
{
    return (struct limits){0.6 * peak, 0.4 * peak};
}

enum severity limits_judge(struct limits limits, double value)
{
    if (value < limits.fail)
        return SEVERITY_FAIL;
    return value < limits.warn ? SEVERITY_WARN : SEVERITY_NONE;
}
