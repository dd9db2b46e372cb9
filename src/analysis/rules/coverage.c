/* Counts the outcomes, and reports whatever failed or was not tested and has no finding yet. */
#include <stdlib.h>

#include "analysis/rules/history.h"
#include "analysis/rules/rules.h"
#include "base/text.h"

/* A check that passed still counts as failed or warned if a rule judged its figures so. */
static void count(struct tally *tally, enum outcome outcome, enum severity judged)
{
    if (outcome == OUTCOME_PASSED && judged == SEVERITY_FAIL)
        outcome = OUTCOME_FAILED;
    tally->warned += outcome == OUTCOME_PASSED && judged == SEVERITY_WARN;
    tally->passed += outcome == OUTCOME_PASSED;
    tally->failed += outcome == OUTCOME_FAILED;
    tally->not_applicable += outcome == OUTCOME_NOT_APPLICABLE;
    tally->not_run += outcome == OUTCOME_NOT_RUN || outcome == OUTCOME_UNAVAILABLE;
}

/* The last resort, so that a failure which no rule knows still fails the run. */
static void require_finding(struct verdict *verdict, const struct node *node, const struct gpu *gpu,
                            const char *what, const struct result *result, bool explained)
{
    if (result->outcome != OUTCOME_FAILED || explained)
        return;
    char *seen = result->failure.kind == FAILURE_NONE
                     ? xstrdup(text_or(result->reason, "wrong data"))
                     : failure_describe(&result->failure);
    verdict_add(verdict, CAUSE_CHECK_FAILED, node, gpu, "%s: %s.", what, seen);
    free(seen);
}

/* A link's fault fails a check at both ends but is named at one, so any failure may explain it. */
static bool any_failure(const struct verdict *verdict)
{
    LIST_EACH(const struct node, node, verdict->record->nodes)
        if (verdict_severity(verdict, node, NULL) == SEVERITY_FAIL)
            return true;
    return false;
}

/* Counts the checks of a GPU, or of the node itself, and gives the worst outcome among them. */
static enum outcome count_checks(struct verdict *verdict, const struct node *node,
                                 const struct gpu *gpu, bool links_explained)
{
    const struct result *results = gpu ? gpu->checks : node->checks;
    enum outcome worst = OUTCOME_NONE;
    char *missed = NULL;
    const char *reason = NULL;
    for (int id = 0; id < CHECK_COUNT; id++) {
        const struct check_info *info = &check_infos[id];
        enum outcome outcome = node_check_outcome(node, gpu, id);
        if ((info->subject == SUBJECT_NODE) == !gpu)
            count(&verdict->checks[id], outcome, history_severity_of(verdict, node, gpu, id));
        worst = outcome > worst ? outcome : worst;
        if (outcome == OUTCOME_FAILED) {
            bool explained =
                verdict_severity(verdict, node, gpu) == SEVERITY_FAIL ||
                ((info->subject == SUBJECT_NODE || id == CHECK_PEER) && links_explained) ||
                (id == CHECK_MPI_GPU && verdict_find(verdict, CAUSE_MPI_NOT_GPU_AWARE, node, NULL));
            require_finding(verdict, node, gpu, info->name, &results[id], explained);
        } else if (outcome == OUTCOME_UNAVAILABLE) {
            verdict_add_untested(verdict, "%s (%s)", info->name,
                                 text_or(results[id].reason, "unavailable"));
        } else if (outcome == OUTCOME_NOT_RUN) {
            text_append(&missed, ", ", "%s", info->name);
            reason = text_or(reason, results[id].reason);
        }
    }
    /* An unfinished node already has one gap that covers all its checks. */
    if (missed && node->finished)
        verdict_add_gap(verdict, node, gpu, "%s not run%s%s", missed, reason ? ": " : "",
                        text_or(reason, ""));
    free(missed);
    return worst;
}

/* A card's fault is one finding on its address, and holds for each of its MIG slices. */
static bool is_about(const struct finding *finding, const struct gpu *gpu)
{
    return finding->on.gpu ? finding->on.gpu == gpu
                           : gpu->bus_id && finding->on.bus_id == gpu->bus_id;
}

static void count_gpu(struct verdict *verdict, const struct node *node, const struct gpu *gpu,
                      bool links_explained)
{
    enum outcome worst = count_checks(verdict, node, gpu, links_explained);
    const struct node_findings *here = verdict_on(verdict, node);
    LIST_EACH(const struct gap, gap, here->gaps)
        if (gap->gpu == gpu && worst < OUTCOME_NOT_RUN)
            worst = OUTCOME_NOT_RUN;
    enum severity judged = SEVERITY_NONE;
    bool blamed = false;
    LIST_EACH(struct finding *, each, here->all) {
        const struct finding *finding = *each;
        enum owner owner = causes[finding->cause].owner;
        bool far_end = gpu->checks[CHECK_PEER].outcome == OUTCOME_FAILED &&
                       finding->on.peer_gpu == gpu->bus_id;
        if (owner == OWNER_LAUNCH || !(far_end || is_about(finding, gpu)))
            continue;
        judged = finding->severity > judged ? finding->severity : judged;
        blamed |= finding->severity == SEVERITY_FAIL && owner == OWNER_HARDWARE;
    }
    /* A check that failed for a cause outside the GPU says nothing about the GPU. */
    if (worst == OUTCOME_FAILED && !verdict_find(verdict, CAUSE_CHECK_FAILED, node, gpu))
        worst = OUTCOME_NOT_RUN;
    count(gpu->parent_uuid ? &verdict->slices : &verdict->gpus, blamed ? OUTCOME_FAILED : worst,
          judged);
}

static enum severity port_severity(const struct verdict *verdict, const struct node *node,
                                   const char *name)
{
    enum severity gravest = SEVERITY_NONE;
    LIST_EACH(struct finding *, finding, verdict_on(verdict, node)->all)
        if (text_equal((*finding)->on.nic, name) && (*finding)->severity > gravest)
            gravest = (*finding)->severity;
    return gravest;
}

static void count_links(struct verdict *verdict, const struct node *node, bool explained)
{
    LIST_EACH(const struct peer_path, path, node->links.peers)
        require_finding(verdict, node, NULL, "a copy between GPUs", &path->result, explained);
    LIST_EACH(const struct node_path, path, node->links.paths)
        require_finding(verdict, node, NULL, "a transfer between nodes", &path->result, explained);
    LIST_EACH(const struct rdma_port, port, node->links.ports) {
        const char *name = text_or(port->name, "an RDMA port");
        count(&verdict->ports, port->result.outcome, port_severity(verdict, node, name));
        require_finding(verdict, node, NULL, name, &port->result, explained);
        if (port->result.outcome == OUTCOME_NOT_RUN)
            verdict_add_gap(verdict, node, NULL, "%s not tested: %s", name,
                            text_or(port->result.reason, "no traffic"));
    }
}

static void list_unwanted(struct verdict *verdict)
{
    bool wanted[CHECK_COUNT] = {0}, reported = false, active = false, on_login_node = false;
    enum level level = LEVEL_QUICK;
    LIST_EACH(const struct node, node, verdict->record->nodes) {
        for (int id = 0; id < CHECK_COUNT; id++) {
            wanted[id] |= node->settings.wanted[id];
            reported |= wanted[id] || node->passive;
        }
        level = node->settings.level > level ? node->settings.level : level;
        active |= !node->passive;
        on_login_node |= node->settings.memory_limit_bytes > 0;
    }
    if (!reported) {
        verdict_add_untested(verdict, "anything: no node reported");
        return;
    }
    if (!active) {
        verdict_add_untested(verdict, "anything that needs load (run mgpu-bench in a job)");
        return;
    }
    char *left_out = NULL;
    for (int id = 0; id < CHECK_COUNT; id++)
        if (!wanted[id] && check_infos[id].level <= level)
            text_append(&left_out, ", ", "%s", check_name(id));
    if (left_out)
        verdict_add_untested(verdict, "%s (left out by --only or --skip)", left_out);
    free(left_out);
    if (level == LEVEL_QUICK)
        verdict_add_untested(verdict, "memory, bandwidth, compute and links (%s--level standard)",
                             on_login_node ? "this is a login node; " : "");
    if (!wanted[CHECK_BURN])
        verdict_add_untested(verdict, "heat and rare errors (--burn 1h)");
    if (level == LEVEL_STANDARD)
        verdict_add_untested(verdict, "every pattern, precision, NIC and node pair (--level deep)");
}

void rules_coverage(struct verdict *verdict)
{
    const struct record *record = verdict->record;
    bool links_explained = any_failure(verdict);
    list_unwanted(verdict);
    LIST_EACH(const struct node, node, record->nodes) {
        LIST_EACH(const struct gpu, gpu, node->gpus)
            count_gpu(verdict, node, gpu, links_explained);
        count_checks(verdict, node, NULL, links_explained);
        count_links(verdict, node, links_explained);
        if (node->finished && !node->passive && !node->gpus.count &&
            verdict_severity(verdict, node, NULL) != SEVERITY_FAIL)
            verdict_add_gap(verdict, node, NULL, "no GPU was tested");
    }
    LIST_EACH(char *, file, record->unread_files)
        verdict_add_gap(verdict, NULL, NULL, "%s", text_or(*file, "a file was not read"));
    if (!record->nodes.count)
        verdict_add_gap(verdict, NULL, NULL, "there is no node in the record");
}
