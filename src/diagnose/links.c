#include "diagnose/links.h"

#include "diagnose/gauge.h"
#include "diagnose/rules.h"
#include "util/text.h"

enum {
    ERRORS_TO_WARN = 10,
    ERRORS_TO_FAIL = 100
};

enum severity link_errors_severity(double grown)
{
    if (grown >= ERRORS_TO_WARN)
        return grown >= ERRORS_TO_FAIL ? SEVERITY_FAIL : SEVERITY_WARN;
    return grown > 0 ? SEVERITY_NOTE : SEVERITY_NONE;
}

bool port_blamed(const struct verdict *verdict, const struct node *node, const char *port)
{
    LIST_EACH(struct finding *, finding, verdict->by_node[node - verdict->record->nodes.at].all)
        if ((*finding)->severity > SEVERITY_NOTE && (*finding)->nic && !(*finding)->peer &&
            (!port || text_equal((*finding)->nic, port)))
            return true;
    return false;
}

void rules_links(struct verdict *verdict)
{
    size_t first_figure = verdict->figures.count;
    rules_nvlinks(verdict);
    rules_peers(verdict);
    rules_ports(verdict);
    rules_transports(verdict);
    rules_network(verdict);
    rules_collectives(verdict);
    figures_finish(verdict, first_figure);
}
