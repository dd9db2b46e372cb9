#include "placement/mapping.h"

#include <stdlib.h>

#include "base/text.h"
#include "placement/grant.h"

/* Under --gpus-per-task, mpirun's ranks inherit a list that Slurm meant for mpirun's daemon. */
static bool list_is_the_daemons(const struct node *node)
{
    const struct rank *rank = node->ranks.at;
    return node->launch.gpus_per_task && !text_equal(node->launch.launcher, "srun") &&
           rank->step_gpus && text_equal(rank->visible_devices, rank->step_gpus);
}

static gpu_order choose_pool(const struct node *node, bool any_gpu)
{
    struct bitset granted = grant_gpus(node);
    gpu_order visible = visible_gpus(node, node->ranks.at), pool = {0};
    LIST_EACH(const size_t, index, visible)
        if (bitset_has(&granted, (unsigned)*index))
            *LIST_ADD(pool) = *index;
    bool outside_grant = visible.count && !pool.count;
    free(visible.at);
    if (!any_gpu && !outside_grant && !list_is_the_daemons(node))
        return pool;
    free(pool.at);
    return grant_list_gpus(node);
}

struct mapping mapping_here(struct node *node, bool any_gpu)
{
    const struct machine *machine = machine_here_quickly();
    devices_describe_here(node);
    devices_ask_cuda_if_unsure(node);
    /* With no launcher, a binding is the user's own. */
    struct bitset cpus = bitset_parse(node->ranks.at->cpus);
    if (!text_equal(node->launch.launcher, "none"))
        cpus = grant_cpus(machine, &cpus);
    return (struct mapping){.machine = machine,
                            .node = node,
                            .pool = choose_pool(node, any_gpu),
                            .cpus = cpus,
                            .ports = devices_best_ports(machine, true),
                            .threads = node->ranks.at->omp_threads};
}

struct mapping mapping_of_machine(const struct machine *machine, struct node *node)
{
    struct mapping mapping = {.machine = machine,
                              .node = node,
                              .cpus = machine->allowed,
                              .ports = devices_best_ports(machine, false)};
    LIST_EACH(const struct device, device, machine->gpus) {
        *LIST_ADD(mapping.pool) = node->other_gpus.count;
        *LIST_ADD(node->other_gpus) =
            (struct gpu){.bus_id = device->bus_id, .name = xstrdup(device->name)};
    }
    return mapping;
}

void mapping_release(struct mapping *mapping)
{
    free(mapping->pool.at);
    free(mapping->ports.at);
}

static pci_address address_of(const struct mapping *mapping, size_t gpu)
{
    return mapping->node->other_gpus.at[gpu].bus_id;
}

static struct place place_at(const struct mapping *mapping, pci_address bus_id)
{
    const struct device *device = machine_find(mapping->machine, bus_id);
    return device ? device->place : (struct place){0};
}

static struct share *divide(const struct mapping *mapping, const pci_address *gpus, size_t count,
                            size_t ranks)
{
    struct place *places = xcalloc(count, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = place_at(mapping, gpus[i]);
    struct share *shares =
        shares_divide(mapping->machine, &mapping->cpus, places, count, ranks, mapping->threads);
    free(places);
    return shares;
}

binding_list mapping_divide(const struct mapping *mapping, size_t ranks)
{
    const gpu_order *pool = &mapping->pool;
    pci_address *gpus = xcalloc(pool->count, sizeof *gpus);
    for (size_t i = 0; i < pool->count; i++)
        gpus[i] = address_of(mapping, pool->at[i]);
    struct share *shares = divide(mapping, gpus, pool->count, ranks);
    binding_list bindings = {0};
    for (const struct share *share = shares; share < shares + ranks; share++) {
        struct binding *binding = LIST_ADD(bindings);
        binding->cpus = share->cpus;
        binding->main_cpus = share->main_cpus;
        *LIST_ADD(binding->gpus) = pool->at[share->gpu];
        for (unsigned i = 0; i < pool->count; i++)
            if (i != share->gpu && bitset_has(&share->gpus, i))
                *LIST_ADD(binding->gpus) = pool->at[i];
    }
    free(shares);
    free(gpus);
    return bindings;
}

void bindings_release(binding_list *bindings)
{
    LIST_EACH(struct binding, binding, *bindings)
        free(binding->gpus.at);
    free(bindings->at);
}

struct bitset mapping_cpus_among(const struct mapping *mapping, const pci_address *peers,
                                 size_t peer_count)
{
    struct bitset cpus = {0};
    struct share *shares = divide(mapping, peers, peer_count, peer_count);
    for (size_t i = 0; i < peer_count; i++)
        LIST_EACH(const size_t, gpu, mapping->pool)
            if (address_of(mapping, *gpu) == peers[i])
                bitset_unite(&cpus, &shares[i].cpus);
    free(shares);
    return cpus;
}

enum distance mapping_distance(const struct mapping *mapping, const struct bitset *cpus, size_t gpu)
{
    struct place place = place_at(mapping, address_of(mapping, gpu));
    return distance_between(cpus, &place);
}

static bool is_nearest(const struct mapping *mapping, const struct port *port, pci_address gpu)
{
    int closeness = machine_closeness(mapping->machine, port->bus_id, gpu);
    LIST_EACH(const struct port, other, mapping->ports)
        if (machine_closeness(mapping->machine, other->bus_id, gpu) > closeness)
            return false;
    return true;
}

char *mapping_ports(const struct mapping *mapping, const gpu_order *gpus)
{
    char *names = NULL;
    LIST_EACH(const struct port, port, mapping->ports) {
        bool wanted = false;
        LIST_EACH(const size_t, gpu, *gpus)
            wanted |= is_nearest(mapping, port, address_of(mapping, *gpu));
        if (wanted)
            text_append(&names, ",", "%s", port->name);
    }
    return names;
}
