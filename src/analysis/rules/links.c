
#include <math.h>

#include "analysis/rules/path_thresholds.h"
#include "analysis/rules/rules.h"
#include "base/text.h"

/* In a run, or in each such span of a longer one. */
static const double ERRORS_TO_WARN = 10, ERRORS_TO_FAIL = 100, ERROR_SPAN_SECONDS = 300;

enum severity link_errors_severity(const struct node *node, double grown)
{
    double errors = grown / fmax(node->seconds / ERROR_SPAN_SECONDS, 1);
    if (errors >= ERRORS_TO_WARN)
        return errors >= ERRORS_TO_FAIL ? SEVERITY_FAIL : SEVERITY_WARN;
    return errors > 0 ? SEVERITY_NOTE : SEVERITY_NONE;
}

bool node_is_shared(const struct node *node)
{
    return !node->launch.whole_node || node->system.virtual_machine;
}

bool cause_alarms(const struct verdict *verdict, enum cause_id cause, const struct node *node,
                  const struct gpu *gpu)
{
    const struct finding *finding = verdict_find(verdict, cause, node, gpu);
    return finding && finding->severity > SEVERITY_NOTE;
}

bool port_blamed(const struct verdict *verdict, const struct node *node, const char *port)
{
    LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
        if ((*finding)->severity > SEVERITY_NOTE && (*finding)->nic && !(*finding)->peer &&
            (!port || text_equal((*finding)->nic, port)))
            return true;
    return false;
}

void rules_links(struct verdict *verdict)
{
    size_t first_figure = verdict->figures.count;
    rules_nvlinks(verdict);
    rules_peer_copies(verdict);
    rules_rdma_ports(verdict);
    rules_transports(verdict);
    rules_node_transfers(verdict);
    rules_collectives(verdict);
    figures_finish(verdict, first_figure);
}
