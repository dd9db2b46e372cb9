#include "host/pcie.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "model/system.h"

enum {
    WIDEST_LINK = 32
};

/* From the root port down to the card. */
static address_list path_to(pci_address card)
{
    char target[PATH_MAX] = "", *rest = target;
    char *link = xasprintf("/sys/bus/pci/devices/%s", pci_format(card).text);
    address_list path = {0};
    if (readlink(link, target, sizeof target - 1) > 0)
        for (char *part; (part = strtok_r(rest, "/", &rest));)
            if (pci_parse(part))
                *LIST_ADD(path) = pci_parse(part);
    free(link);
    return path;
}

static double read_number(pci_address device, const char *which, const char *what)
{
    char *text =
        file_read_text("/sys/bus/pci/devices/%s/%s_link_%s", pci_format(device).text, which, what);
    double number = text ? strtod(text, NULL) : 0;
    free(text);
    return number;
}

/* `which` is "current" or "max". From 8 GT/s, generation 3, each one doubles the rate. */
static struct fact read_generation(pci_address device, const char *which)
{
    double gt_s = read_number(device, which, "speed");
    if (gt_s < 2.5)
        return (struct fact){0};
    return fact_of(gt_s < 5 ? 1 : floor(log2(gt_s)));
}

/* A device that does not answer reads as all ones. */
static struct fact read_width(pci_address device, const char *which)
{
    double width = read_number(device, which, "width");
    return width >= 1 && width <= WIDEST_LINK ? fact_of(width) : (struct fact){0};
}

/* A link's maximum is the lower of its two ends', so it is unknown unless both are known. */
static struct fact both_allow(struct fact device, struct fact port)
{
    return fact_known(device) && fact_known(port) ? fact_of(fmin(device.value, port.value))
                                                  : (struct fact){0};
}

static void read_hop(pci_address device, pci_address port, struct pcie_hop *hop)
{
    hop->bus_id = device;
    fact_keep_highest(&hop->generation, read_generation(device, "current"));
    fact_keep_highest(&hop->width, read_width(device, "current"));
    if (port && !fact_known(hop->max_width)) {
        hop->max_generation =
            both_allow(read_generation(device, "max"), read_generation(port, "max"));
        hop->max_width = both_allow(read_width(device, "max"), read_width(port, "max"));
    }
}

void pcie_read_surroundings(pci_address card, struct pcie_link *link)
{
    if (!fact_known(link->card_width)) {
        link->card_generation = read_generation(card, "max");
        link->card_width = read_width(card, "max");
    }
    /*
     * The path alternates between a downstream port and the device plugged into it, and only those
     * pairs have a link. The last pair is the card's own.
     */
    address_list path = path_to(card);
    for (size_t hop = 0; 2 * hop + 4 <= path.count; hop++) {
        size_t lower = path.count - 3 - 2 * hop;
        if (hop == link->hops.count)
            (void)LIST_ADD(link->hops);
        read_hop(path.at[lower], path.at[lower - 1], &link->hops.at[hop]);
    }
    free(path.at);
}

void pcie_read(pci_address card, struct pcie_link *link)
{
    address_list path = path_to(card);
    struct pcie_hop own = {.generation = link->generation, .width = link->width};
    read_hop(card, path.count > 1 ? path.at[path.count - 2] : 0, &own);
    free(path.at);
    link->generation = own.generation;
    link->width = own.width;
    link->max_generation = own.max_generation;
    link->max_width = own.max_width;
    pcie_read_surroundings(card, link);
}
