#include "report/standing.h"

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
    for (size_t i = 0; gpu && i < node->gpus.count; i++)
        if (gpu == &node->gpus.at[i])
            return gpu;
    return NULL;
}

bool severity_fails(enum severity severity, const struct node *node)
{
    return severity == SEVERITY_FAIL || (severity == SEVERITY_WARN && node->settings.strict);
}

static bool fails_itself(const struct verdict *verdict, const struct node *node,
                         const struct gpu *gpu)
{
    finding_list findings = findings_on(verdict, node);
    LIST_EACH(struct finding *, finding, findings)
        if ((!gpu || (*finding)->gpu == gpu) && severity_fails((*finding)->severity, node))
            return true;
    return false;
}

static bool has_gap(const struct standings *standings, const struct node *node,
                    const struct gpu *gpu)
{
    gap_list gaps = standing_gaps(standings, node);
    LIST_EACH(const struct gap *, gap, gaps)
        if (!gpu || (*gap)->gpu == gpu)
            return true;
    return !node->finished;
}

enum verdict_kind standing_of(const struct standings *standings, const struct node *node,
                              const struct gpu *gpu)
{
    if (fails_itself(standings->verdict, node, gpu))
        return VERDICT_FAIL;
    /* A GPU that its node's failure kept from being tested is not known to be bad. */
    if (has_gap(standings, node, gpu))
        return VERDICT_INCOMPLETE;
    enum severity severity = verdict_severity(standings->verdict, node, gpu);
    if (severity_fails(severity, node))
        return VERDICT_FAIL;
    return severity == SEVERITY_WARN ? VERDICT_WARN : VERDICT_PASS;
}
