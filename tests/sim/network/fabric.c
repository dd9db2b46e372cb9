#include "network/fabric.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double EFFICIENCY = 0.96, THROUGH_HOST = 0.3, TCP_GB_S = 2.8;
static const double RDMA_LATENCY_S = 1.8e-6, TCP_LATENCY_S = 25e-6;
enum {
    BYTES_PER_SYMBOL_ERROR = 1 << 16
};

bool fabric_nic_up(const struct sim_nic *nic)
{
    return !sim_nic_fault(nic, "nic-down") && !sim_nic_fault(nic, "nic-missing");
}

double fabric_nic_gbit_s(const struct sim_nic *nic)
{
    return sim_number_or(sim_nic_fault(nic, "nic-rate"), nic->rate_gbit);
}

const struct sim_nic *fabric_default_nic(const struct sim_node *node)
{
    for (int i = 0; i < node->nic_count; i++)
        if (fabric_nic_up(&node->nics[i]))
            return &node->nics[i];
    return NULL;
}

static bool uses_rdma(struct route route)
{
    return route.out && route.in;
}

static const struct sim_fault *route_fault(struct route route, const char *name)
{
    bool rdma = uses_rdma(route);
    return sim_path_fault(
        (struct sim_place){route.from->index, rdma ? route.out->index : SIM_EVERY},
        (struct sim_place){route.to->index, rdma ? route.in->index : SIM_EVERY}, name);
}

static double end_gb_s(const struct sim_node *node, const struct sim_nic *nic, bool on_device)
{
    double rate = EFFICIENCY * fmin(fabric_nic_gbit_s(nic) / 8, sim_link_gb_s(nic->pci.link));
    return on_device && sim_node_fault(node, "no-gpudirect") ? THROUGH_HOST * rate : rate;
}

double fabric_gb_s(struct route route)
{
    double rate = uses_rdma(route) ? fmin(end_gb_s(route.from, route.out, route.on_device),
                                          end_gb_s(route.to, route.in, route.on_device))
                                   : TCP_GB_S;
    return rate * sim_number_or(route_fault(route, "network-speed"), 1);
}

double fabric_latency_s(struct route route)
{
    return uses_rdma(route) ? RDMA_LATENCY_S : TCP_LATENCY_S;
}

bool fabric_corrupts(struct route route)
{
    return route_fault(route, "network-corrupt");
}

/* The number keeps its width, so that a reader never meets a file that is half written. */
static void add_to_file(const struct sim_node *node, const char *name, off_t offset, size_t amount)
{
    char path[2 * SIM_PATH], digits[32] = "";
    snprintf(path, sizeof path, "%s/%s", node->root, name);
    sim_lock(&node->scratch[12]);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || pread(fd, digits, sizeof digits - 1, offset) < 0)
        abort();
    int length = snprintf(digits, sizeof digits, "%020llu\n", strtoull(digits, NULL, 10) + amount);
    if (pwrite(fd, digits, length, offset) != length)
        abort();
    close(fd);
    sim_unlock(&node->scratch[12]);
}

static void add_to_counter(struct route route, const char *counter, size_t amount)
{
    char name[SIM_PATH];
    snprintf(name, sizeof name, "sys/class/infiniband/%s/ports/1/counters/%s", route.out->name,
             counter);
    add_to_file(route.from, name, 0, amount);
}

void fabric_count(struct route route, size_t bytes)
{
    if (!uses_rdma(route)) {
        add_to_file(route.from, "proc/net/netstat", strlen(FABRIC_NETSTAT_HEAD), bytes);
        return;
    }
    add_to_counter(route, "port_xmit_data", bytes / 4);
    if (sim_nic_fault(route.out, "nic-errors"))
        add_to_counter(route, "symbol_error", bytes / BYTES_PER_SYMBOL_ERROR);
    if (sim_nic_fault(route.out, "nic-flaps"))
        add_to_counter(route, "link_downed", 1);
}
