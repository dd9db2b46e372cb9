#include "placement/devices.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/variables.h"
#include "checks/gpu/enumerator.h"
#include "device/nvidia/list.h"
#include "host/system.h"
#include "placement/launcher.h"
#include "placement/visible.h"

#define DRIVER "/proc/driver/nvidia"

enum {
    PORTS_PER_NIC = 2
};

static char *read_information(pci_address bus_id)
{
    return file_read_text(DRIVER "/gpus/%s/information", pci_format(bus_id).text);
}

static struct fact minor_in(const char *information)
{
    char *text = labelled_value(information, "Device Minor:");
    int minor = number_parse(text);
    free(text);
    return minor < 0 ? (struct fact){0} : fact_of(minor);
}

struct fact devices_minor(pci_address bus_id)
{
    char *information = read_information(bus_id);
    struct fact minor = minor_in(information);
    free(information);
    return minor;
}

static int is_gpu_instance(const struct dirent *entry)
{
    return strncmp(entry->d_name, "gi", 2) == 0;
}

static bool has_slices(double minor)
{
    char *folder = xasprintf(DRIVER "/capabilities/gpu%g/mig", minor);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_gpu_instance, NULL);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    free(folder);
    return count > 0;
}

/* False if the driver's files do not tell enough: an idle GPU's UUID may read "GPU-????". */
static bool add_from_driver(struct node *node, pci_address bus_id)
{
    char *information = read_information(bus_id);
    char *excluded = labelled_value(information, "GPU Excluded:");
    struct gpu gpu = {.bus_id = bus_id,
                      .uuid = labelled_value(information, "GPU UUID:"),
                      .name = labelled_value(information, "Model:"),
                      .state.minor = minor_in(information)};
    bool told = gpu.uuid && !strchr(gpu.uuid, '?') && fact_known(gpu.state.minor) &&
                !has_slices(gpu.state.minor.value);
    if (told && !text_equal(excluded, "Yes") && visible_may_open(node->ranks.at, &gpu))
        *LIST_ADD(node->other_gpus) = gpu;
    else
        schema_release(&gpu_schema, &gpu);
    free(excluded);
    free(information);
    return told;
}

static int is_address(const struct dirent *entry)
{
    return pci_parse(entry->d_name) != 0;
}

static bool list_from_driver(struct node *node)
{
    struct dirent **entries = NULL;
    int count = scandir(DRIVER "/gpus", &entries, is_address, alphasort);
    bool told = count > 0;
    for (int i = 0; i < count; i++) {
        told = told && add_from_driver(node, pci_parse(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return told;
}

void devices_describe_here(struct node *node)
{
    struct rank *rank = LIST_ADD(node->ranks);
    launcher_describe(&node->launch);
    launcher_describe_rank(rank);
    /* The driver's files take a millisecond; NVML takes twenty, and far more with idle GPUs. */
    bool names_slices = strstr(text_or(rank->visible_devices, ""), "MIG-");
    if (!names_slices && rank->device_files && list_from_driver(node))
        return;
    LIST_EACH(struct gpu, gpu, node->other_gpus)
        schema_release(&gpu_schema, gpu);
    node->other_gpus.count = 0;
    state_list_gpus(node, &(struct error){0});
}

/* CUDA counts the fastest first. Where the driver's order is not the bus's, it may follow either.
 */
static bool cuda_order_is_sure(const struct node *node)
{
    const struct gpu *gpus = node->other_gpus.at;
    for (size_t i = 1; i < node->other_gpus.count; i++)
        if (!text_equal(gpus[i].name, gpus[i - 1].name) ||
            gpus[i].state.minor.value < gpus[i - 1].state.minor.value)
            return text_equal(node->ranks.at->device_order, "PCI_BUS_ID");
    return true;
}

void devices_ask_cuda_if_unsure(struct node *node)
{
    struct rank *rank = node->ranks.at;
    const char *list = rank->visible_devices;
    gpu_order predicted = visible_predict(node, rank);
    free(predicted.at);
    bool picks_by_number = list && *list >= '0' && *list <= '9' && predicted.count > 0 &&
                           predicted.count < node->other_gpus.count;
    if (!picks_by_number || cuda_order_is_sure(node))
        return;
    json_t *answer = enumerator_task(NULL);
    schema_decode(&view_schema, answer, &rank->view, &(struct error){0});
    json_decref(answer);
}

/* 0 for a port that is down, or that neither UCX nor NCCL's InfiniBand transport drives. */
static double merit_of(const char *nic, int number)
{
    char *folder = xasprintf("/sys/class/infiniband/%s/ports/%d", nic, number);
    char *state = file_read_text("%s/state", folder);
    double merit = 0;
    if (text_equal(state, "4: ACTIVE")) {
        char *layer = file_read_text("%s/link_layer", folder);
        char *rate = file_read_text("%s/rate", folder);
        bool infiniband = text_equal(layer, "InfiniBand");
        if (infiniband || text_equal(layer, "Ethernet"))
            merit = strtod(text_or(rate, "1"), NULL) + infiniband;
        free(layer);
        free(rate);
    }
    free(state);
    free(folder);
    return merit;
}

port_list devices_best_ports(const struct machine *machine, bool live)
{
    port_list ports = {0};
    LIST_EACH(const struct device, nic, machine->nics)
        for (int number = 1; nic->name && number <= PORTS_PER_NIC; number++) {
            double merit = live ? merit_of(nic->name, number) : number == 1;
            if (merit <= 0 || (ports.count && merit < ports.at->merit))
                continue;
            if (ports.count && merit > ports.at->merit)
                ports.count = 0;
            struct port *port = LIST_ADD(ports);
            *port = (struct port){.bus_id = nic->bus_id, .merit = merit};
            snprintf(port->name, sizeof port->name, "%s:%d", nic->name, number);
        }
    return ports;
}
