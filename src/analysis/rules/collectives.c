/* NCCL collectives that failed, and the rank that the others waited for. */
#include <stdlib.h>

#include "analysis/rules/path_thresholds.h"
#include "analysis/rules/rules.h"
#include "base/text.h"

/* Known faults that explain a failure on every rank of a communicator. */
struct trouble {
    bool culprit;    /* a rank or node that never arrived */
    bool corruption; /* a part that is known to deliver wrong data */
};

static bool never_arrived(const struct collective_rank *rank)
{
    return !rank->waited && !rank->result.mismatches.count;
}

static void note_trouble(const struct verdict *verdict, const struct node *node,
                         const struct communicator *communicator, struct trouble *trouble)
{
    static const enum cause_id corrupting[] = {CAUSE_PEER_CORRUPT, CAUSE_NETWORK_CORRUPT,
                                               CAUSE_MEMORY_CORRUPT, CAUSE_WRONG_RESULT};
    for (size_t i = 0; i < COUNT_OF(corrupting); i++)
        trouble->corruption |= verdict_find(verdict, corrupting[i], node, NULL) != NULL;
    trouble->culprit |= verdict_find(verdict, CAUSE_NODE_SILENT, node, NULL) != NULL;
    LIST_EACH(const struct collective_rank, rank, communicator->troubled)
        trouble->culprit |= never_arrived(rank);
}

static void name_absent_rank(struct verdict *verdict, const struct node *node,
                             const struct collective_rank *rank, int ranks, const char *scope)
{
    char *seen = failure_describe(&rank->result.failure);
    bool hung = rank->result.failure.kind != FAILURE_ERROR;
    verdict_add(
        verdict, CAUSE_COLLECTIVE_FAILED, node, rank->gpu ? node_find_gpu(node, rank->gpu) : NULL,
        "NCCL rank %d of %d %s %s %s: %s.", rank->rank, ranks,
        hung ? "never arrived at" : "failed in", text_or(rank->step, "a collective"), scope, seen);
    free(seen);
}

static void judge(struct verdict *verdict, const struct node *node,
                  const struct communicator *communicator, struct trouble trouble,
                  const char *scope)
{
    const struct collective_rank *unexplained = NULL;
    LIST_EACH(const struct collective_rank, rank, communicator->troubled) {
        if (!never_arrived(rank)) {
            if (!(rank->waited ? trouble.culprit : trouble.corruption))
                unexplained = rank;
        } else if (rank->result.outcome == OUTCOME_FAILED) {
            name_absent_rank(verdict, node, rank, communicator->ranks, scope);
        }
    }
    if (!unexplained)
        return;
    char *seen = path_describe_failure(&unexplained->result);
    verdict_add(verdict, CAUSE_COLLECTIVE_FAILED, node, NULL, "All %d ranks arrived at %s %s: %s.",
                communicator->ranks, text_or(unexplained->step, "a collective"), scope, seen);
    free(seen);
}

static void add_figure(struct verdict *verdict, const struct node *node,
                       const struct communicator *communicator, const char *label)
{
    const struct collective *largest = NULL;
    LIST_EACH(const struct collective, each, communicator->collectives)
        if (each->kind == COLLECTIVE_ALL_REDUCE && (!largest || each->bytes > largest->bytes))
            largest = each;
    if (!largest)
        return;
    char *group = xasprintf("%d GPUs", communicator->ranks);
    figures_add_point(verdict, &(struct data_point){label, group, "GB/s", -1,
                                                    .value = largest->bus_gb_s, .node = node});
    free(group);
}

void rules_collectives(struct verdict *verdict)
{
    struct trouble in_job = {0};
    LIST_EACH(const struct node, node, verdict->record->nodes)
        note_trouble(verdict, node, &node->links.nccl_job, &in_job);
    LIST_EACH(const struct node, node, verdict->record->nodes) {
        const struct links *links = &node->links;
        struct trouble in_node = {0};
        note_trouble(verdict, node, &links->nccl_node, &in_node);
        judge(verdict, node, &links->nccl_node, in_node, "within the node");
        judge(verdict, node, &links->nccl_job, in_job, "across the job");
        add_figure(verdict, node, &links->nccl_node, "All-reduce, node");
        add_figure(verdict, node, &links->nccl_job, "All-reduce, job");
        if (links->nccl_job.ranks > ALL_TO_ALL_RANK_LIMIT)
            verdict_add_untested(verdict, "all-to-all among over %d GPUs", ALL_TO_ALL_RANK_LIMIT);
    }
}
