#include "report/standing.h"

#include <stdint.h>
#include <stdlib.h>

static size_t index_of(const struct verdict *verdict, const struct node *node)
{
    return node ? (size_t)(node - verdict->record->nodes.at) : verdict->record->nodes.count;
}

struct standings standings_create(const struct verdict *verdict)
{
    gap_list *gaps = xcalloc(verdict->record->nodes.count + 1, sizeof *gaps);
    LIST_EACH(const struct gap, gap, verdict->gaps) {
        gap_list *here = &gaps[index_of(verdict, gap->node)];
        *LIST_ADD(*here) = gap;
    }
    return (struct standings){verdict, gaps};
}

void standings_release(struct standings *standings)
{
    for (size_t i = 0; i <= standings->verdict->record->nodes.count; i++)
        free(standings->gaps[i].at);
    free(standings->gaps);
}

gap_list standing_gaps(const struct standings *standings, const struct node *node)
{
    return standings->gaps[index_of(standings->verdict, node)];
}

finding_list findings_on(const struct verdict *verdict, const struct node *node)
{
    const struct node_findings *here = &verdict->by_node[index_of(verdict, node)];
    return (finding_list){here->all.at, here->all.count};
}

const struct gpu *if_granted(const struct node *node, const struct gpu *gpu)
{
    uintptr_t offset = (uintptr_t)gpu - (uintptr_t)node->gpus.at;
    return offset < node->gpus.count * sizeof *gpu ? gpu : NULL;
}

bool severity_fails(enum severity severity, const struct node *node)
{
    return severity == SEVERITY_FAIL || (severity == SEVERITY_WARN && node->settings.strict);
}

static enum verdict_kind graver(enum verdict_kind a, enum verdict_kind b)
{
    return a > b ? a : b;
}

static enum verdict_kind kind_of(enum severity severity, const struct node *node)
{
    if (severity_fails(severity, node))
        return VERDICT_FAIL;
    return severity == SEVERITY_WARN ? VERDICT_WARN : VERDICT_PASS;
}

/* By the findings and gaps that name this GPU; with a NULL GPU, by those that name none. */
static enum verdict_kind own_standing(const struct standings *standings, const struct node *node,
                                      const struct gpu *gpu)
{
    enum verdict_kind kind = node->finished ? VERDICT_PASS : VERDICT_INCOMPLETE;
    finding_list findings = findings_on(standings->verdict, node);
    LIST_EACH(struct finding *, finding, findings)
        if (if_granted(node, (*finding)->gpu) == gpu)
            kind = graver(kind, kind_of((*finding)->severity, node));
    gap_list gaps = standing_gaps(standings, node);
    LIST_EACH(const struct gap *, gap, gaps)
        if (if_granted(node, (*gap)->gpu) == gpu)
            kind = graver(kind, VERDICT_INCOMPLETE);
    return kind;
}

enum verdict_kind standing_of_rest(const struct standings *standings, const struct node *node)
{
    return own_standing(standings, node, NULL);
}

enum verdict_kind standing_of(const struct standings *standings, const struct node *node,
                              const struct gpu *gpu)
{
    enum verdict_kind found = kind_of(verdict_severity(standings->verdict, node, gpu), node);
    if (!gpu)
        return standing_gaps(standings, node).count ? graver(found, VERDICT_INCOMPLETE) : found;
    /* A GPU that its node's failure kept from being tested is not known to be bad. */
    enum verdict_kind own = own_standing(standings, node, gpu);
    return own == VERDICT_INCOMPLETE ? own : graver(own, found);
}
