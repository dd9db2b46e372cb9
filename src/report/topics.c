#include "report/topics.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct place finding_place(const struct finding *finding)
{
    return (struct place){finding->node, finding->gpu, finding->bus_id, finding->nic,
                          finding->peer};
}

topic_list topics_gather(const struct verdict *verdict)
{
    topic_list topics = {0};
    struct topic *topic = NULL;
    LIST_EACH(struct finding *const, each, verdict->findings) {
        const struct finding *finding = *each;
        if (!topic || topic->cause != finding->cause || topic->severity != finding->severity) {
            topic = LIST_ADD(topics);
            topic->cause = finding->cause;
            topic->severity = finding->severity;
        }
        struct place place = finding_place(finding);
        *LIST_ADD(topic->places) = place;
        bundles_add(&topic->evidence, text_or(finding->evidence, ""), place);
        bundles_add(&topic->fixes, text_or(finding->fix, ""), place);
    }
    return topics;
}

void topics_release(topic_list *topics)
{
    LIST_EACH(struct topic, topic, *topics) {
        free(topic->places.at);
        bundles_release(&topic->evidence);
        bundles_release(&topic->fixes);
    }
    free(topics->at);
    *topics = (topic_list){0};
}

char *topic_where(const place_list *places, size_t room)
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
