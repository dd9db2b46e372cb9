/* Groups values by key, and derives limits from a group or from a peak. */
#include "analysis/engine/groups.h"

#include <math.h>
#include <stdlib.h>

#include "base/statistics.h"
#include "base/string_map.h"

enum {
    SMALLEST_GROUP_TO_FAIL = 4,
    SIGMAS = 6
};

struct entry {
    struct group group;
    bool summarised;
};

struct groups {
    struct string_map positions;
    LIST(struct entry) entries;
};

struct groups *groups_create(void)
{
    return xcalloc(1, sizeof(struct groups));
}

void groups_destroy(struct groups *groups)
{
    LIST_EACH(struct entry, entry, groups->entries)
        free(entry->group.values.at);
    free(groups->entries.at);
    string_map_release(&groups->positions);
    free(groups);
}

void groups_add(struct groups *groups, const char *key, double value)
{
    size_t position = string_map_intern(&groups->positions, key);
    struct entry *entry = position < groups->entries.count ? &groups->entries.at[position]
                                                           : LIST_ADD(groups->entries);
    *LIST_ADD(entry->group.values) = value;
    entry->summarised = false;
}

const struct group *groups_find(struct groups *groups, const char *key)
{
    size_t position;
    if (!string_map_get(&groups->positions, key, &position))
        return NULL;
    struct entry *entry = &groups->entries.at[position];
    struct group *group = &entry->group;
    if (!entry->summarised) {
        group->median = sort_for_median(group->values.at, group->values.count);
        group->sigma = sorted_sigma(group->values.at, group->values.count);
        group->mode = sorted_mode(group->values.at, group->values.count, &group->mode_count);
        entry->summarised = true;
    }
    return group;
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
