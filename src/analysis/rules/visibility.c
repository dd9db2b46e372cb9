/* Which GPUs the ranks can reach, and how they share them. */
#include <stdlib.h>
#include <string.h>

#include "analysis/rules/job_launch.h"
#include "analysis/rules/rules.h"
#include "base/text.h"
#include "model/error_codes.h"

static void report_not_requested(struct verdict *verdict, const struct node *node)
{
    double count = fact_or(node->launch.gpus_configured, (double)node->other_gpus.count);
    struct finding *finding = verdict_add(
        verdict, CAUSE_GPU_NOT_REQUESTED, node, NULL,
        "Slurm has %g GPU%s on this node and granted the job none.", count, count == 1 ? "" : "s");
    text_set(&finding->fix, "Ask for them, with srun or sbatch: --gres=gpu:%g", count);
}

static void judge_grant(struct verdict *verdict, const struct node *node)
{
    struct bitset ranks = {0}, gpus = {0};
    const struct rank *example = NULL;
    LIST_EACH(const struct rank, rank, node->ranks)
        LIST_EACH(const pci_address, bus_id, rank->ungranted_gpus) {
            bitset_add(&ranks, (unsigned)(rank - node->ranks.at));
            bitset_add(&gpus, (unsigned)pci_position(node, *bus_id));
            example = example ? example : rank;
        }
    if (!example)
        return;
    char *who = name_local_ranks(&ranks), *numbers = bitset_list(&gpus);
    bool unsaid = !node->gpus.count && !example->step_gpus && !node->launch.job_gpus;
    struct finding *finding = verdict_add(
        verdict, CAUSE_GPU_NOT_GRANTED, node, NULL,
        "%s can reach GPU %s (CUDA_VISIBLE_DEVICES is %s). Slurm granted %g GPU%s, %s.", who,
        numbers, text_or(example->visible_devices, "unset"), fact_or(node->launch.gpus_granted, 0),
        fact_or(node->launch.gpus_granted, 0) == 1 ? "" : "s",
        unsaid ? "and does not say which, so none was tested"
               : "and not those: they were left alone");
    if (!example->visible_devices)
        text_set(&finding->fix, "Do not unset CUDA_VISIBLE_DEVICES, and drop --gpu-bind=none.");
    free(who);
    free(numbers);
}

/* Entry `index` of a comma-separated list, for the caller to free; NULL if it has none. */
static char *entry_at(const char *list, int index)
{
    for (; list && index > 0; index--)
        list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
    return list && *list ? xasprintf("%.*s", (int)strcspn(list, ","), list) : NULL;
}

/* What is wrong with the rank's list, for the caller to free; NULL if nothing is. */
static char *list_fault(const struct rank *rank, bool gpu_missing)
{
    const struct failure *failure = &rank->view.failure;
    bool repeats = failure_class(failure) == ERROR_INVALID_DEVICE;
    bool shows_none = failure_class(failure) == ERROR_NO_DEVICE;
    if (!rank->visible_devices || (failure->kind != FAILURE_NONE && !repeats && !shows_none))
        return NULL;
    if (!*rank->visible_devices)
        return xstrdup("it is empty");
    if (repeats)
        return xstrdup("it names a GPU twice");
    char *entry = gpu_missing ? NULL : entry_at(rank->visible_devices, rank->gpus_reached);
    if (entry)
        text_set(&entry, "\"%.60s\" names no GPU here and ends the list", entry);
    return entry;
}

static void report_hidden(struct verdict *verdict, const struct node *node, const struct rank *rank,
                          const struct bitset *alike, const char *fault)
{
    char *who = name_local_ranks(alike);
    char *seen = rank->view.failure.kind == FAILURE_NONE
                     ? xasprintf("CUDA shows %zu", rank->view.devices.count)
                     : failure_describe(&rank->view.failure);
    struct finding *finding = verdict_add(verdict, CAUSE_GPU_HIDDEN, node, NULL,
                                          "%s: CUDA_VISIBLE_DEVICES is \"%.200s\"; %s. %s.", who,
                                          rank->visible_devices, fault, seen);
    if (rank->view.devices.count)
        finding->severity = SEVERITY_WARN;
    if (fact_known(node->launch.gpus_granted))
        text_set(&finding->fix, "Leave CUDA_VISIBLE_DEVICES as Slurm sets it.");
    free(who);
    free(seen);
}

static void judge_lists(struct verdict *verdict, const struct node *node, bool gpu_missing)
{
    struct bitset reported = {0};
    for (unsigned i = 0; i < node->ranks.count; i++) {
        const struct rank *rank = &node->ranks.at[i];
        char *fault = bitset_has(&reported, i) ? NULL : list_fault(rank, gpu_missing);
        if (!fault)
            continue;
        struct bitset alike = {0};
        for (unsigned j = i; j < node->ranks.count; j++)
            if (text_equal(node->ranks.at[j].visible_devices, rank->visible_devices) &&
                node->ranks.at[j].gpus_reached == rank->gpus_reached)
                bitset_add(&alike, j);
        report_hidden(verdict, node, rank, &alike, fault);
        bitset_unite(&reported, &alike);
        free(fault);
    }
}

static void advise_on_sharing(struct finding *finding, const struct rank *rank, double granted)
{
    const struct launch *launch = &finding->on.node->launch;
    bool set_by_slurm = text_equal(rank->visible_devices, rank->step_gpus);
    if (launch->gpus_per_task && rank->step_gpus && !text_equal(launch->launcher, "srun")) {
        text_append(&finding->evidence, " ",
                    "Under --gpus-per-task, Slurm takes mpirun's daemon for the node's only task.");
        text_set(&finding->fix, "Launch with srun, or replace --gpus-per-task by: --gres=gpu:%g",
                 granted);
    } else if (set_by_slurm && rank->step_gpus) {
        text_set(&finding->fix, "Drop --gpu-bind, or give each task a GPU of its own in it.");
    } else {
        text_set(&finding->fix, "Do not set CUDA_VISIBLE_DEVICES alike for every rank, or launch "
                                "through: mgpu-bench exec --any-gpu -- PROGRAM");
    }
}

static void report_shared(struct verdict *verdict, const struct node *node, const struct gpu *gpu,
                          double granted, int used)
{
    struct bitset ranks = {0};
    const struct rank *example = NULL;
    LIST_EACH(const struct rank, rank, node->ranks)
        if (gpu_of_rank(node, rank) == gpu) {
            bitset_add(&ranks, (unsigned)(rank - node->ranks.at));
            example = rank;
        }
    if (!example || bitset_count(&ranks) < 2)
        return;
    char *who = name_local_ranks(&ranks);
    struct finding *finding = verdict_add(
        verdict, CAUSE_GPU_SHARED, node, gpu,
        "%s share this GPU (CUDA_VISIBLE_DEVICES is %.200s), while %g of the %s %g ha%s no rank.",
        who, text_or(example->visible_devices, "unset"), granted - used,
        fact_known(node->launch.gpus_granted) ? "job's" : "node's", granted,
        granted - used == 1 ? "s" : "ve");
    advise_on_sharing(finding, example, granted);
    free(who);
}

static void report_oversubscribed(struct verdict *verdict, const struct node *node, int ranks,
                                  int used)
{
    bool mps = false;
    LIST_EACH(const struct gpu, gpu, node->gpus)
        mps |= gpu->inventory.mps_client;
    struct finding *finding =
        verdict_add(verdict, CAUSE_GPU_OVERSUBSCRIBED, node, NULL, "%d ranks share %d GPU%s%s.",
                    ranks, used, used == 1 ? "" : "s", mps ? ", through MPS" : "");
    if (mps)
        finding->severity = SEVERITY_NOTE;
    text_set(&finding->fix,
             mps ? "Nothing, if that is meant; else start %d rank%s a node."
                 : "Share the GPUs through MPS, or start %d rank%s a node.",
             used, used == 1 ? "" : "s");
}

static void judge_sharing(struct verdict *verdict, const struct node *node)
{
    struct bitset taken = {0};
    int ranks = 0;
    LIST_EACH(const struct rank, rank, node->ranks) {
        const struct gpu *gpu = gpu_of_rank(node, rank);
        if (gpu)
            bitset_add(&taken, (unsigned)(gpu - node->gpus.at));
        ranks += gpu != NULL;
    }
    int used = bitset_count(&taken);
    double granted =
        fact_or(node->launch.gpus_granted, (double)(node->gpus.count + node->other_gpus.count));
    if (ranks > used && granted <= used)
        report_oversubscribed(verdict, node, ranks, used);
    else if (ranks > used)
        LIST_EACH(const struct gpu, gpu, node->gpus)
            report_shared(verdict, node, gpu, granted, used);
}

void judge_visibility(struct verdict *verdict, const struct node *node)
{
    if (fact_or(node->launch.gpus_granted, 1) == 0) {
        report_not_requested(verdict, node);
        return;
    }
    bool gpu_missing = node_lacks_gpu(verdict, node);
    judge_grant(verdict, node);
    judge_lists(verdict, node, gpu_missing);
    /* A bad list hides GPUs that were meant for the ranks, so how they share the rest says nothing.
     */
    if (!gpu_missing && !verdict_find(verdict, CAUSE_GPU_HIDDEN, node, NULL))
        judge_sharing(verdict, node);
}
