/* The PCI devices in /sys. */
#include <stdlib.h>
#include <string.h>

#include "driver/part.h"
#include "setup/part.h"

static void write_link(const struct sim_node *node, const char *folder, const char *which,
                       struct sim_link link)
{
    static const char *const gt_s[] = {"0", "2.5", "5.0", "8.0", "16.0", "32.0", "64.0"};
    char *name = xasprintf("%s_link_speed", which);
    tree_write(node, folder, name, "%s GT/s PCIe\n", gt_s[link.gen]);
    text_set(&name, "%s_link_width", which);
    tree_write(node, folder, name, "%d\n", link.width);
    free(name);
}

static void list_on_bus(const struct sim_node *node, const char *folder, int vendor_id)
{
    char *target = xasprintf("../../..%s", folder + strlen("/sys"));
    tree_link(node, "/sys/bus/pci/devices", basename(folder), target);
    tree_write(node, folder, "vendor", "0x%04x\n", vendor_id);
    free(target);
}

/* The fault changes what a GPU's switch says of its uplink, not how fast that is. */
static struct sim_link reported_link(const struct sim_node *node, const struct sim_bridge *bridge)
{
    struct sim_link link = bridge->link;
    for (const struct sim_gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        int count = gpu->pci.bridge_count;
        if (count >= 3 && strcmp(gpu->pci.bridges[count - 2].bus_id, bridge->bus_id) == 0)
            link.width = (int)sim_number_or(sim_gpu_fault(gpu, "bridge-width"), link.width);
    }
    return link;
}

/* Cuts `folder` short on the way up. */
static void add_bridges(const struct sim_node *node, const struct sim_pci *pci, char *folder)
{
    for (int i = pci->bridge_count; i-- > 0;) {
        *strrchr(folder, '/') = '\0';
        bool is_slot = i == pci->bridge_count - 1;
        struct sim_link built = is_slot ? pci->slot : pci->bridges[i].link;
        list_on_bus(node, folder, 0x1000);
        write_link(node, folder, "max", built);
        write_link(node, folder, "current",
                   is_slot ? pci->link : reported_link(node, &pci->bridges[i]));
    }
}

void pci_tree_add(const struct sim_node *node, const struct sim_pci *pci, const char *driver)
{
    char *folder = tree_pci_folder(pci);
    list_on_bus(node, folder, pci->vendor_id);
    tree_write(node, folder, "device", "0x%04x\n", pci->device_id);
    tree_write(node, folder, "class", "0x%04x00\n", pci->class_id);
    if (driver) {
        char *target = xasprintf("/sys/bus/pci/drivers/%s", driver);
        tree_link(node, folder, "driver", target);
        free(target);
    }
    if (pci->card.gen) {
        write_link(node, folder, "max", pci->card);
        write_link(node, folder, "current", pci->link);
        add_bridges(node, pci, folder);
    }
    free(folder);
}
