/* Diagnoses all saved runs together, each under a host name of its own. */
#include "analysis/saved/run_verdicts.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/engine/status.h"
#include "base/hostlist.h"
#include "base/text.h"

struct run_verdicts {
    const struct runs *runs;
    const struct machine **machines; /* by run */
    struct record renamed;           /* owns only its host names and its arrays of paths */
    struct verdict *verdict;
};

static size_t index_of(const struct run_verdicts *verdicts, const struct node *run)
{
    return run - verdicts->runs->record.nodes.at;
}

static const struct node *renamed_run(const struct run_verdicts *verdicts, const struct node *run)
{
    return &verdicts->renamed.nodes.at[index_of(verdicts, run)];
}

const struct machine *run_machine(const struct run_verdicts *verdicts, const struct node *run)
{
    return verdicts->machines[index_of(verdicts, run)];
}

static int compare_host(const void *host, const void *node)
{
    return hostlist_compare(host, ((const struct node *)node)->host);
}

/* The partner is the multi-node run of that host whose start is nearest to that of this run. */
const struct node *run_partner(const struct run_verdicts *verdicts, const struct node *run,
                               const struct node_path *path)
{
    const struct node *first = verdicts->runs->record.nodes.at;
    size_t count = verdicts->runs->record.nodes.count;
    const struct node *other =
        bsearch(text_or(path->peer, ""), first, count, sizeof *first, compare_host);
    while (other && other > first && text_equal(other[-1].host, path->peer))
        other--;

    const struct node *nearest = NULL;
    double started = path->result.started ? path->result.started : run->started;
    double least = settings_deadline(&run->settings, DEADLINE_START);
    for (; other && other < first + count && text_equal(other->host, path->peer); other++)
        LIST_EACH(const struct past_run, past, other->history.runs)
            if (other != run && past->multi_node && fabs(past->started - started) < least) {
                least = fabs(past->started - started);
                nearest = other;
            }
    return nearest;
}

static node_path_list rename_paths(const struct run_verdicts *verdicts, const struct node *run,
                                   const node_path_list *paths)
{
    node_path_list renamed = {0};
    LIST_EACH(const struct node_path, path, *paths) {
        const struct node *partner = run_partner(verdicts, run, path);
        struct node_path *copy = LIST_ADD(renamed);
        *copy = *path;
        if (partner)
            copy->peer = renamed_run(verdicts, partner)->host;
    }
    return renamed;
}

struct run_verdicts *run_verdicts_create(const struct runs *runs)
{
    struct run_verdicts *verdicts = xcalloc(1, sizeof *verdicts);
    verdicts->runs = runs;
    verdicts->machines = xcalloc(runs->record.nodes.count, sizeof *verdicts->machines);
    LIST_EACH(const struct machine, machine, runs->machines)
        LIST_EACH(const struct node, run, machine->runs) {
            verdicts->machines[index_of(verdicts, run)] = machine;
            struct node *renamed = LIST_ADD(verdicts->renamed.nodes);
            *renamed = *run;
            renamed->host = xasprintf("run %zu", index_of(verdicts, run));
        }
    LIST_EACH(const struct node, run, runs->record.nodes) {
        struct links *links = &verdicts->renamed.nodes.at[index_of(verdicts, run)].links;
        links->paths = rename_paths(verdicts, run, &run->links.paths);
        links->device_mpi.paths = rename_paths(verdicts, run, &run->links.device_mpi.paths);
    }
    verdicts->verdict = diagnose(&verdicts->renamed);
    return verdicts;
}

void run_verdicts_destroy(struct run_verdicts *verdicts)
{
    verdict_destroy(verdicts->verdict);
    LIST_EACH(struct node, renamed, verdicts->renamed.nodes) {
        free(renamed->host);
        free(renamed->links.paths.at);
        free(renamed->links.device_mpi.paths.at);
    }
    free(verdicts->renamed.nodes.at);
    free(verdicts->machines);
    free(verdicts);
}

static const struct node_findings *findings_of(const struct run_verdicts *verdicts,
                                               const struct node *run)
{
    return verdict_on(verdicts->verdict, renamed_run(verdicts, run));
}

enum severity run_check_severity(const struct run_verdicts *verdicts, const struct node *run,
                                 const struct gpu *gpu, enum check_id check)
{
    if ((gpu ? gpu->checks : run->checks)[check].outcome == OUTCOME_FAILED)
        return SEVERITY_FAIL;
    return verdict_check_severity(verdicts->verdict, renamed_run(verdicts, run), gpu, check);
}

bool run_node_failed(const struct run_verdicts *verdicts, const struct node *run)
{
    LIST_EACH(struct finding *, finding, findings_of(verdicts, run)->all)
        if ((*finding)->severity == SEVERITY_FAIL && !(*finding)->on.gpu &&
            causes[(*finding)->cause].owner != OWNER_LAUNCH && !(*finding)->checks)
            return true;
    return false;
}

static bool is_about_traffic(const struct finding *finding)
{
    return finding->severity >= SEVERITY_WARN &&
           (finding->cause == CAUSE_NETWORK_SLOW || finding->cause == CAUSE_NETWORK_CORRUPT ||
            finding->cause == CAUSE_NETWORK_ON_TCP);
}

bool run_blamed_for_traffic(const struct run_verdicts *verdicts, const struct node *run,
                            enum check_id check)
{
    LIST_EACH(struct finding *, finding, findings_of(verdicts, run)->all)
        if (is_about_traffic(*finding) && !(*finding)->on.peer &&
            (check == CHECK_NIC || !(*finding)->on.nic || !run->settings.wanted[CHECK_NIC]))
            return true;
    return false;
}

static bool names_peer(const struct run_verdicts *verdicts, const struct node *run,
                       const struct node *partner)
{
    LIST_EACH(struct finding *, finding, findings_of(verdicts, run)->all)
        if (is_about_traffic(*finding) &&
            text_equal((*finding)->on.peer, renamed_run(verdicts, partner)->host))
            return true;
    return false;
}

bool run_link_blamed(const struct run_verdicts *verdicts, const struct node *run,
                     const struct node *partner)
{
    return names_peer(verdicts, run, partner) || names_peer(verdicts, partner, run);
}
