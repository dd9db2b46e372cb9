#include "host/machine.h"

#include <stdlib.h>

static void release_devices(device_list *devices)
{
    LIST_EACH(struct device, device, *devices) {
        free(device->name);
        free(device->ancestors.at);
    }
    free(devices->at);
}

void machine_release(struct machine *machine)
{
    free(machine->cores.at);
    free(machine->numa_nodes.at);
    free(machine->sockets.at);
    release_devices(&machine->gpus);
    release_devices(&machine->nics);
    *machine = (struct machine){0};
}

const struct device *machine_find(const struct machine *machine, pci_address bus_id)
{
    LIST_EACH(const struct device, gpu, machine->gpus)
        if (gpu->bus_id == bus_id)
            return gpu;
    LIST_EACH(const struct device, nic, machine->nics)
        if (nic->bus_id == bus_id)
            return nic;
    return NULL;
}

int machine_closeness(const struct machine *machine, pci_address a, pci_address b)
{
    const struct device *one = machine_find(machine, a), *other = machine_find(machine, b);
    size_t shared = 0;
    while (one && other && shared < one->ancestors.count && shared < other->ancestors.count &&
           one->ancestors.at[shared] == other->ancestors.at[shared])
        shared++;
    return (int)shared;
}

const struct domain *domain_holding(const domain_list *domains, const struct bitset *cpus)
{
    LIST_EACH(const struct domain, domain, *domains)
        if (bitset_within(cpus, &domain->cpus))
            return domain;
    return NULL;
}

int domains_touched(const domain_list *domains, const struct bitset *cpus, struct bitset *whole)
{
    int count = 0;
    LIST_EACH(const struct domain, domain, *domains)
        if (bitset_overlap(cpus, &domain->cpus)) {
            count++;
            if (whole)
                bitset_unite(whole, &domain->cpus);
        }
    return count;
}
