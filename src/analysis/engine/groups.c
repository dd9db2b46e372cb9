#include "analysis/engine/groups.h"

#include <stdlib.h>

#include "base/statistics.h"
#include "base/string_map.h"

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
        entry->summarised = true;
    }
    return group;
}
