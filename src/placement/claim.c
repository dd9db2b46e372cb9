#include "placement/claim.h"

#include <stdlib.h>

#include "base/matching.h"
#include "base/text.h"
#include "placement/grant.h"
#include "placement/slurm.h"

/* How many GPUs srun gave this task, if that is not all of the step's; else 0. */
static int gpus_of_task(const struct node *node)
{
    struct bitset ids = bitset_parse(node->ranks.at->step_gpus);
    bool part = bitset_count(&ids) < fact_or(node->launch.gpus_granted, 0);
    return part && text_equal(node->launch.launcher, "srun") ? bitset_count(&ids) : 0;
}

/* All of the step's GPUs, if this process can name and open them; else none. */
static gpu_order whole_grant(const struct node *node)
{
    struct bitset granted = grant_gpus(node);
    if (bitset_count(&granted) < fact_or(node->launch.gpus_granted, 0))
        return (gpu_order){0};
    return grant_list_gpus(node);
}

static struct binding take_share(const struct mapping *mapping, const struct launcher *launcher)
{
    size_t local_rank = launcher->local_rank > 0 ? (size_t)launcher->local_rank : 0;
    size_t ranks = launcher->local_size > 0 ? (size_t)launcher->local_size : 1;
    if (launcher->local_size < 0 && launcher->local_rank >= 0)
        ranks = mapping->pool.count; /* the launcher does not say: take one for each GPU */
    if (ranks > MATCHING_TAKER_LIMIT)
        ranks = MATCHING_TAKER_LIMIT;
    binding_list bindings = mapping_divide(mapping, ranks);
    struct binding own = bindings.at[local_rank % ranks];
    bindings.at[local_rank % ranks].gpus.at = NULL;
    bindings_release(&bindings);
    return own;
}

/*
 * CUDA_VISIBLE_DEVICES lists fewer GPUs than there are ranks, and fewer than were granted, so other
 * ranks probably have other lists.
 */
static bool list_may_differ_between_ranks(const struct mapping *mapping,
                                          const struct launcher *launcher)
{
    struct bitset granted = grant_gpus(mapping->node);
    int listed = (int)mapping->pool.count;
    return listed < launcher->local_size && listed < bitset_count(&granted);
}

/*
 * Lists A and B may have been given to blocks of ranks (AABB) or to ranks in turn (ABAB), and a
 * rank cannot tell which. Under ABAB, rank % count would put all the ranks of a list on one GPU.
 * Shifting the choice by one after each full cycle spreads them in both cases.
 */
static struct binding take_share_of_list(struct mapping *mapping, const struct launcher *launcher)
{
    struct launcher shifted = *launcher;
    int listed = (int)mapping->pool.count, rank = launcher->local_rank, cycle = listed;
    if (launcher->local_size % listed == 0 && rank > 0) {
        while (cycle % (launcher->local_size / listed))
            cycle += listed;
        shifted.local_rank = rank - rank % listed + (rank % listed + rank / cycle) % listed;
    }
    mapping->threads = 0; /* cores that look idle may be next to the GPUs of another list */
    return take_share(mapping, &shifted);
}

/*
 * The cores for a rank that shares its GPUs with no other. Empty if the node's other granted GPUs,
 * among which the cores must be divided, are unknown.
 */
static struct bitset cpus_of_own_gpus(const struct mapping *mapping)
{
    const struct node *node = mapping->node;
    LIST(pci_address) peers = {0};
    gpu_order granted = whole_grant(node);
    LIST_EACH(const size_t, index, granted)
        *LIST_ADD(peers) = node->other_gpus.at[*index].bus_id;
    /* A device cgroup hides the others from the driver, and not from the topology. */
    if (!peers.count && node->launch.gpus_granted.value == (double)mapping->machine->gpus.count)
        LIST_EACH(const struct device, gpu, mapping->machine->gpus)
            *LIST_ADD(peers) = gpu->bus_id;
    bool sliced = node->other_gpus.at[mapping->pool.at[0]].parent_uuid;
    struct bitset cpus = {0};
    if (peers.count && !sliced)
        cpus = mapping_cpus_among(mapping, peers.at, peers.count);
    free(granted.at);
    free(peers.at);
    return cpus;
}

/*
 * The fallback where the other ranks' GPUs are unknown: divides the cores near this GPU among all
 * of the node's ranks, so that no two ranks pick the same ones.
 */
static struct bitset cpus_by_local_rank(const struct mapping *mapping,
                                        const struct launcher *launcher)
{
    struct mapping around = *mapping;
    around.pool.count = 1;
    const struct device *gpu =
        machine_find(mapping->machine, mapping->node->other_gpus.at[around.pool.at[0]].bus_id);
    if (gpu && bitset_overlap(&around.cpus, &gpu->place.near))
        bitset_restrict(&around.cpus, &gpu->place.near);
    struct binding binding = take_share(&around, launcher);
    free(binding.gpus.at);
    return binding.cpus;
}

static struct binding keep_gpus(const struct mapping *mapping, const struct launcher *launcher,
                                bool exclusive)
{
    struct binding binding = {0};
    if (exclusive)
        binding.cpus = cpus_of_own_gpus(mapping);
    if (!bitset_count(&binding.cpus))
        binding.cpus = cpus_by_local_rank(mapping, launcher);
    LIST_EACH(const size_t, index, mapping->pool)
        *LIST_ADD(binding.gpus) = *index;
    return binding;
}

static struct binding choose(struct mapping *mapping, const struct launcher *launcher, bool any_gpu)
{
    const struct node *node = mapping->node;
    int of_task = gpus_of_task(node);
    if (!of_task)
        return list_may_differ_between_ranks(mapping, launcher)
                   ? take_share_of_list(mapping, launcher)
                   : take_share(mapping, launcher);
    bool exclusive = (double)of_task * launcher->local_size <= node->launch.gpus_granted.value;
    /* With --gpu-bind=closest several tasks see the same few GPUs, and none knows which tasks. */
    gpu_order all = any_gpu || (!exclusive && of_task > 1) ? whole_grant(node) : (gpu_order){0};
    if (!all.count)
        return keep_gpus(mapping, launcher, exclusive);
    free(mapping->pool.at);
    mapping->pool = all;
    return take_share(mapping, launcher);
}

/*
 * Slurm bound the task to part of the job's CPUs, and neither a cgroup nor a variable says which
 * the rest are. Dividing that part again would only shrink it.
 */
static bool knows_only_own_cpus(const struct mapping *mapping)
{
    struct bitset own = bitset_parse(mapping->node->ranks.at->cpus);
    return slurm_on_job_node() && bitset_within(&mapping->cpus, &own) &&
           !bitset_within(&mapping->machine->allowed, &own) &&
           bitset_count(&own) < slurm_job_cpus();
}

struct binding claim_binding(struct mapping *mapping, const struct launcher *launcher, bool any_gpu)
{
    struct binding binding = choose(mapping, launcher, any_gpu);
    if (knows_only_own_cpus(mapping))
        binding.cpus = (struct bitset){0};
    return binding;
}

void claim_add_peers(const struct mapping *mapping, struct binding *binding)
{
    const struct node *node = mapping->node;
    gpu_order of_step = gpus_of_task(node) ? whole_grant(node) : (gpu_order){0};
    const gpu_order *peers = of_step.count ? &of_step : &mapping->pool;
    pci_address own = node->other_gpus.at[binding->gpus.at[0]].bus_id;
    for (int closeness = machine_closeness(mapping->machine, own, own); closeness >= 0; closeness--)
        LIST_EACH(const size_t, peer, *peers)
            if (!visible_order_has(&binding->gpus, *peer) &&
                machine_closeness(mapping->machine, own, node->other_gpus.at[*peer].bus_id) ==
                    closeness)
                *LIST_ADD(binding->gpus) = *peer;
    free(of_step.at);
}
