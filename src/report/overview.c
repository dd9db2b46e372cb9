#include "report/overview.h"

#include <stdlib.h>

#include "util/hostlist.h"

bool overview_simulated(const struct record *record)
{
    LIST_EACH(const struct node, node, record->nodes)
        if (node->simulated)
            return true;
    return false;
}

char *overview_exclude(const struct verdict *verdict)
{
    LIST(const char *) hosts = {0};
    LIST_EACH(const struct node, node, verdict->record->nodes)
        if (verdict_drains(verdict, node) && hostlist_is_plain(node->host))
            *LIST_ADD(hosts) = node->host;
    char *list = hostlist_compress(hosts.at, hosts.count);
    free(hosts.at);
    return list;
}
