/* Finds the faults that cover a place. */
#include <string.h>

#include "model/model.h"

static bool covers(struct sim_place wide, struct sim_place place)
{
    return (wide.node == SIM_EVERY || wide.node == place.node) &&
           (wide.index == SIM_EVERY || wide.index == place.index);
}

/* The last fault of this name before `after`, or of all if that is NULL. */
static const struct sim_fault *previous(const struct sim_fault *after, const char *name)
{
    const struct sim_cluster *cluster = sim_cluster();
    const struct sim_fault *fault = after ? after : cluster->faults + cluster->fault_count;
    while (fault > cluster->faults)
        if (strcmp((--fault)->name, name) == 0)
            return fault;
    return NULL;
}

const struct sim_fault *sim_fault_at(struct sim_place place, const char *name)
{
    for (const struct sim_fault *fault = NULL; (fault = previous(fault, name));)
        if (!fault->paired && covers(fault->place, place))
            return fault;
    return NULL;
}

const struct sim_fault *sim_node_fault(const struct sim_node *node, const char *name)
{
    for (const struct sim_fault *fault = NULL; (fault = previous(fault, name));)
        if (!fault->paired &&
            covers(fault->place, (struct sim_place){node->index, fault->place.index}))
            return fault;
    return NULL;
}

const struct sim_fault *sim_gpu_fault(const struct sim_gpu *gpu, const char *name)
{
    return sim_fault_at((struct sim_place){gpu->node, gpu->index}, name);
}

const struct sim_fault *sim_nic_fault(const struct sim_nic *nic, const char *name)
{
    return sim_fault_at((struct sim_place){nic->node, nic->index}, name);
}

static bool starts_at(const struct sim_fault *fault, struct sim_place from, struct sim_place to)
{
    return covers(fault->place, from) && (!fault->paired || covers(fault->peer, to));
}

const struct sim_fault *sim_path_fault(struct sim_place a, struct sim_place b, const char *name)
{
    for (const struct sim_fault *fault = NULL; (fault = previous(fault, name));)
        if (starts_at(fault, a, b) || starts_at(fault, b, a))
            return fault;
    return NULL;
}

double sim_number_or(const struct sim_fault *fault, double otherwise)
{
    return fault && *fault->text ? fault->number : otherwise;
}
