#include "analysis/saved/hindsight.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/rules/history.h"
#include "base/hostlist.h"
#include "base/text.h"

struct hindsight {
    const struct runs *runs;
    const struct machine **machines; /* by run */
    struct record renamed;           /* owns only its host names and its arrays of paths */
    struct verdict *verdict;
};

static size_t index_of(const struct hindsight *hindsight, const struct node *run)
{
    return run - hindsight->runs->record.nodes.at;
}

static const struct node *twin_of(const struct hindsight *hindsight, const struct node *run)
{
    return &hindsight->renamed.nodes.at[index_of(hindsight, run)];
}

const struct machine *hindsight_machine(const struct hindsight *hindsight, const struct node *run)
{
    return hindsight->machines[index_of(hindsight, run)];
}

static int compare_host(const void *host, const void *node)
{
    return hostlist_compare(host, ((const struct node *)node)->host);
}

/* Nodes of one job start within moments of each other. */
const struct node *hindsight_partner(const struct hindsight *hindsight, const struct node *run,
                                     const struct node_path *path)
{
    const struct node *first = hindsight->runs->record.nodes.at;
    size_t count = hindsight->runs->record.nodes.count;
    const struct node *other =
        bsearch(text_or(path->peer, ""), first, count, sizeof *first, compare_host);
    while (other && other > first && text_equal(other[-1].host, path->peer))
        other--;

    const struct node *nearest = NULL;
    double started = path->result.started ? path->result.started : run->started;
    double least = settings_start_deadline(&run->settings);
    for (; other && other < first + count && text_equal(other->host, path->peer); other++)
        LIST_EACH(const struct past_run, past, other->history.runs)
            if (other != run && past->multi_node && fabs(past->started - started) < least) {
                least = fabs(past->started - started);
                nearest = other;
            }
    return nearest;
}

static node_path_list rename_paths(const struct hindsight *hindsight, const struct node *run,
                                   const node_path_list *paths)
{
    node_path_list renamed = {0};
    LIST_EACH(const struct node_path, path, *paths) {
        const struct node *partner = hindsight_partner(hindsight, run, path);
        struct node_path *copy = LIST_ADD(renamed);
        *copy = *path;
        if (partner)
            copy->peer = twin_of(hindsight, partner)->host;
    }
    return renamed;
}

struct hindsight *hindsight_create(const struct runs *runs)
{
    struct hindsight *hindsight = xcalloc(1, sizeof *hindsight);
    hindsight->runs = runs;
    hindsight->machines = xcalloc(runs->record.nodes.count, sizeof *hindsight->machines);
    LIST_EACH(const struct machine, machine, runs->machines)
        for (const struct node *run = machine->runs; run < machine->runs + machine->count; run++) {
            hindsight->machines[index_of(hindsight, run)] = machine;
            struct node *twin = LIST_ADD(hindsight->renamed.nodes);
            *twin = *run;
            twin->host = xasprintf("run %zu", index_of(hindsight, run));
        }
    LIST_EACH(const struct node, run, runs->record.nodes) {
        struct links *links = &hindsight->renamed.nodes.at[index_of(hindsight, run)].links;
        links->paths = rename_paths(hindsight, run, &run->links.paths);
        links->device_mpi.paths = rename_paths(hindsight, run, &run->links.device_mpi.paths);
    }
    hindsight->verdict = diagnose(&hindsight->renamed);
    return hindsight;
}

void hindsight_destroy(struct hindsight *hindsight)
{
    verdict_destroy(hindsight->verdict);
    LIST_EACH(struct node, twin, hindsight->renamed.nodes) {
        free(twin->host);
        free(twin->links.paths.at);
        free(twin->links.device_mpi.paths.at);
    }
    free(hindsight->renamed.nodes.at);
    free(hindsight->machines);
    free(hindsight);
}

static const struct node_findings *findings_of(const struct hindsight *hindsight,
                                               const struct node *run)
{
    return verdict_on(hindsight->verdict, twin_of(hindsight, run));
}

enum severity hindsight_severity(const struct hindsight *hindsight, const struct node *run,
                                 const struct gpu *gpu, enum check_id check)
{
    if ((gpu ? gpu->checks : run->checks)[check].outcome == OUTCOME_FAILED)
        return SEVERITY_FAIL;
    return history_severity_of(hindsight->verdict, twin_of(hindsight, run), gpu, check);
}

bool hindsight_node_failed(const struct hindsight *hindsight, const struct node *run)
{
    LIST_EACH(struct finding *, finding, findings_of(hindsight, run)->all)
        if ((*finding)->severity == SEVERITY_FAIL && !(*finding)->gpu &&
            causes[(*finding)->cause].owner != OWNER_LAUNCH &&
            history_check_of(*finding) == CHECK_COUNT)
            return true;
    return false;
}

static bool is_about_traffic(const struct finding *finding)
{
    return finding->severity >= SEVERITY_WARN &&
           (finding->cause == CAUSE_NETWORK_SLOW || finding->cause == CAUSE_NETWORK_CORRUPT ||
            finding->cause == CAUSE_NETWORK_ON_TCP);
}

bool hindsight_blames(const struct hindsight *hindsight, const struct node *run,
                      enum check_id check)
{
    LIST_EACH(struct finding *, finding, findings_of(hindsight, run)->all)
        if (is_about_traffic(*finding) && !(*finding)->peer &&
            (check == CHECK_NIC || !(*finding)->nic || !run->settings.wanted[CHECK_NIC]))
            return true;
    return false;
}

static bool names_peer(const struct hindsight *hindsight, const struct node *run,
                       const struct node *partner)
{
    LIST_EACH(struct finding *, finding, findings_of(hindsight, run)->all)
        if (is_about_traffic(*finding) &&
            text_equal((*finding)->peer, twin_of(hindsight, partner)->host))
            return true;
    return false;
}

bool hindsight_blames_link(const struct hindsight *hindsight, const struct node *run,
                           const struct node *partner)
{
    return names_peer(hindsight, run, partner) || names_peer(hindsight, partner, run);
}
