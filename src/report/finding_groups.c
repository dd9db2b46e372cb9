/* Groups findings by severity and cause, and splits a fix into prose and command. */
#include "report/finding_groups.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

finding_group_list finding_groups_gather(const struct verdict *verdict)
{
    finding_group_list groups = {0};
    struct finding_group *group = NULL;
    LIST_EACH(struct finding *const, each, verdict->findings) {
        const struct finding *finding = *each;
        /* The footer has it in its line on MPI. */
        if (finding->cause == CAUSE_MPI_NOT_GPU_AWARE && finding->severity == SEVERITY_NOTE)
            continue;
        if (!group || group->cause != finding->cause || group->severity != finding->severity) {
            group = LIST_ADD(groups);
            group->cause = finding->cause;
            group->severity = finding->severity;
        }
        struct subject place = finding->on;
        *LIST_ADD(group->places) = place;
        place_groups_add(&group->evidence, text_or(finding->evidence, ""), place);
        place_groups_add(&group->fixes, text_or(finding->fix, ""), place);
    }
    return groups;
}

void finding_groups_release(finding_group_list *groups)
{
    LIST_EACH(struct finding_group, group, *groups) {
        free(group->places.at);
        place_groups_release(&group->evidence);
        place_groups_release(&group->fixes);
    }
    free(groups->at);
    *groups = (finding_group_list){0};
}

char *places_identify(const subject_list *places, size_t room)
{
    return places->count == 1 ? place_identify(places->at) : places_describe(places, room);
}

const char *fix_command(const char *fix)
{
    const char *command = NULL;
    for (const char *at = fix; (at = strstr(at, ": ")); at++)
        command = at + 2;
    return command && *command && fix[strlen(fix) - 1] != '.' ? command : NULL;
}

char *fix_prose(const char *fix)
{
    const char *command = fix_command(fix);
    return command ? xasprintf("%.*s", (int)(command - fix), fix) : xstrdup(fix);
}
