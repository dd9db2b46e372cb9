#include "analysis/rules/reason.h"

#include <string.h>

#include "base/text.h"

/* Slurm's accounting keeps 255 bytes, and a hook adds a prefix. */
enum {
    REASON_LIMIT = 200
};

const struct finding *reason_to_drain(const struct verdict *verdict, const struct node *node)
{
    LIST_EACH(struct finding *, finding, verdict->by_node[node - verdict->record->nodes.at].all)
        if ((*finding)->severity == SEVERITY_FAIL && (*finding)->drains)
            return *finding;
    return NULL;
}

char *reason_line(const struct finding *finding)
{
    char *line = xstrdup(causes[finding->cause].id);
    if (finding->nic)
        text_append(&line, " ", "%s", finding->nic);
    else if (finding->bus_id)
        text_append(&line, " ", "GPU %s", pci_format(finding->bus_id).text);
    text_append(&line, ": ", "%s", finding->evidence);
    if (strlen(line) > REASON_LIMIT)
        text_set(&line, "%.*s...", REASON_LIMIT - 3, line);
    return text_clean(line);
}
