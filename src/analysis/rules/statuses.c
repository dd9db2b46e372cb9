#include "analysis/rules/statuses.h"

#include <stdint.h>

const struct gpu *if_granted(const struct node *node, const struct gpu *gpu)
{
    uintptr_t offset = (uintptr_t)gpu - (uintptr_t)node->gpus.at;
    return offset < node->gpus.count * sizeof *gpu ? gpu : NULL;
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
static enum verdict_kind own_status(const struct verdict *verdict, const struct node *node,
                                    const struct gpu *gpu)
{
    enum verdict_kind kind = node->finished ? VERDICT_PASS : VERDICT_INCOMPLETE;
    LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
        if (if_granted(node, (*finding)->gpu) == gpu)
            kind = graver(kind, kind_of((*finding)->severity, node));
    LIST_EACH(const struct gap, gap, verdict_on(verdict, node)->gaps)
        if (if_granted(node, gap->gpu) == gpu)
            kind = graver(kind, VERDICT_INCOMPLETE);
    return kind;
}

enum verdict_kind verdict_status_of_rest(const struct verdict *verdict, const struct node *node)
{
    return own_status(verdict, node, NULL);
}

enum verdict_kind verdict_status(const struct verdict *verdict, const struct node *node,
                                 const struct gpu *gpu)
{
    enum verdict_kind found = kind_of(verdict_severity(verdict, node, gpu), node);
    if (!gpu)
        return verdict_on(verdict, node)->gaps.count ? graver(found, VERDICT_INCOMPLETE) : found;
    /* A GPU that its node's failure kept from being tested is not known to be bad. */
    enum verdict_kind own = own_status(verdict, node, gpu);
    return own == VERDICT_INCOMPLETE ? own : graver(own, found);
}
