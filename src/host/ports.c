#include "host/ports.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "host/pcie.h"

#define DEVICES "/sys/class/infiniband"

/*
 * These count faults of the cable or its two ends. Discards and waits are left out: congestion
 * causes those.
 */
static const char *const error_counters[] = {
    "counters/link_downed",
    "counters/link_error_recovery",
    "counters/symbol_error",
    "counters/port_rcv_errors",
    "counters/local_link_integrity_errors",
    "counters/excessive_buffer_overrun_errors",
};

static char *port_text(const char *name, const char *file)
{
    const char *colon = strrchr(name, ':');
    return file_read_text(DEVICES "/%.*s/ports/%s/%s", (int)(colon - name), name, colon + 1, file);
}

static char *device_text(const struct rdma_port *port, const char *file)
{
    int length = (int)(strrchr(port->name, ':') - port->name);
    return file_read_text(DEVICES "/%.*s/device/%s", length, port->name, file);
}

/* The 400 of "400 Gb/sec (4X NDR)". Frees `text`. */
static struct fact leading_number(char *text)
{
    char *end = text;
    double value = text ? strtod(text, &end) : 0;
    bool found = end != text;
    free(text);
    return found ? fact_of(value) : fact_unsupported();
}

/* "4: ACTIVE" without its number. */
static const char *state_word(const char *text)
{
    const char *space = text ? strchr(text, ' ') : NULL;
    return space ? space + 1 : "unknown";
}

static bool means_active(const char *state)
{
    return text_equal(state_word(state), "ACTIVE");
}

bool port_is_active(const char *name)
{
    char *state = port_text(name, "state");
    bool active = means_active(state);
    free(state);
    return active;
}

char *port_link_layer(const char *name)
{
    return port_text(name, "link_layer");
}

struct fact port_rate_gbit_s(const char *name)
{
    return leading_number(port_text(name, "rate"));
}

static void read_link(struct rdma_port *port)
{
    char *logical = port_text(port->name, "state"), *physical = port_text(port->name, "phys_state");
    port->active = means_active(logical);
    text_set(&port->state, "%s, %s", state_word(logical), state_word(physical));
    free(logical);
    free(physical);
    port->rate_gbit_s = port_rate_gbit_s(port->name);
    /* A NIC in use does not slow its link to save power. */
    port->pcie.awake |= port->active;
    if (port->bus_id)
        pcie_read(port->bus_id, &port->pcie);
}

static struct port_counter *find_counter(const struct rdma_port *port, const char *name)
{
    LIST_EACH(struct port_counter, counter, port->errors)
        if (text_equal(counter->name, name))
            return counter;
    return NULL;
}

static void read_errors(struct rdma_port *port, bool first)
{
    for (size_t i = 0; i < COUNT_OF(error_counters); i++) {
        const char *name = strchr(error_counters[i], '/') + 1;
        struct fact count = leading_number(port_text(port->name, error_counters[i]));
        struct port_counter *counter = find_counter(port, name);
        if (!fact_known(count) || (!counter && count.value == 0))
            continue;
        if (!counter) {
            counter = LIST_ADD(port->errors);
            counter->name = xstrdup(name);
        }
        /* A fabric manager may clear a counter at any time. */
        if (!first)
            counter->grown += count.value - (count.value < counter->count ? 0 : counter->count);
        counter->count = count.value;
    }
}

static pci_address read_bus_id(const struct rdma_port *port)
{
    char *event = device_text(port, "uevent"), *slot = labelled_value(event, "PCI_SLOT_NAME=");
    pci_address address = pci_parse(text_or(slot, ""));
    free(slot);
    free(event);
    return address;
}

static int is_listed(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static void add_port(struct links *links, const char *device, const char *number)
{
    struct rdma_port *port = LIST_ADD(links->ports);
    port->name = xasprintf("%s:%s", device, number);
    port->bus_id = read_bus_id(port);
    port->link_layer = port_link_layer(port->name);
    read_link(port);
    read_errors(port, true);
}

static void add_device(struct links *links, const char *device)
{
    char *folder = xasprintf(DEVICES "/%s/ports", device);
    struct dirent **ports = NULL;
    int count = scandir(folder, &ports, is_listed, versionsort);
    for (int i = 0; i < count; i++) {
        add_port(links, device, ports[i]->d_name);
        free(ports[i]);
    }
    free(ports);
    free(folder);
}

static bool module_loaded(const char *name)
{
    char *state = file_read_text("/sys/module/%s/initstate", name);
    bool loaded = text_equal(state, "live");
    free(state);
    return loaded;
}

int ports_count_devices(void)
{
    glob_t devices = file_match(DEVICES "/*");
    int count = (int)devices.gl_pathc;
    globfree(&devices);
    return count;
}

void ports_read(struct links *links)
{
    struct dirent **devices = NULL;
    int count = scandir(DEVICES, &devices, is_listed, versionsort);
    for (int i = 0; i < count; i++) {
        add_device(links, devices[i]->d_name);
        free(devices[i]);
    }
    free(devices);
    if (links->ports.count)
        links->peer_memory =
            fact_of(module_loaded("nvidia_peermem") || module_loaded("nv_peer_mem"));
}

void ports_refresh(struct links *links)
{
    LIST_EACH(struct rdma_port, port, links->ports) {
        read_link(port);
        read_errors(port, false);
    }
}

char *port_cpus(const struct rdma_port *port)
{
    return device_text(port, "local_cpulist");
}

struct fact port_sent_bytes(const struct rdma_port *port)
{
    struct fact words = leading_number(port_text(port->name, "counters/port_xmit_data"));
    /* Amazon's EFA has only counters of its own. */
    return fact_known(words) ? fact_of(4 * words.value)
                             : leading_number(port_text(port->name, "hw_counters/tx_bytes"));
}
