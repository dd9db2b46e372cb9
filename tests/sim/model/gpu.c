/* What follows from a GPU's fields: who may reach it, who uses it, and how fast it is. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "model/model.h"

bool sim_gpu_reachable(const struct sim_gpu *gpu)
{
    const char *mask = getenv("MGPU_SIM_CGROUP");
    return gpu->on_bus && gpu->bound && (!mask || (strtoul(mask, NULL, 16) >> gpu->index & 1));
}

/* A zombie has given its GPU back, though kill() would still find it. */
bool sim_process_alive(const struct sim_process *process)
{
    if (!process->pid || process->foreign || process->pid == getpid())
        return process->pid != 0;
    char path[32], stat[128] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", (int)process->pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const char *name_end = read(fd, stat, sizeof stat - 1) > 0 ? strrchr(stat, ')') : NULL;
    close(fd);
    return name_end && name_end[2] != 'Z' && name_end[2] != 'X';
}

int sim_gpu_processes(const struct sim_gpu *gpu, struct sim_process out[SIM_MAX_PROCESSES])
{
    int count = 0;
    for (int i = 0; i < SIM_MAX_PROCESSES; i++) {
        out[count] = gpu->live.processes[i];
        count += sim_process_alive(&out[count]);
    }
    return count;
}

uint64_t sim_gpu_used_bytes(const struct sim_gpu *gpu)
{
    struct sim_process processes[SIM_MAX_PROCESSES];
    uint64_t bytes = 0;
    for (int i = sim_gpu_processes(gpu, processes); i-- > 0;)
        bytes += processes[i].bytes;
    return bytes;
}

bool sim_gpu_loaded(const struct sim_gpu *gpu)
{
    struct sim_process processes[SIM_MAX_PROCESSES];
    for (int i = sim_gpu_processes(gpu, processes); i-- > 0;)
        if (!processes[i].foreign)
            return gpu->live.worked_at > 0;
    return false;
}

double sim_gpu_clock_share(const struct sim_gpu *gpu)
{
    if (sim_gpu_fault(gpu, "power-brake"))
        return 0.25;
    return sim_gpu_fault(gpu, "thermal") ? 0.6 : 1;
}

double sim_link_gb_s(struct sim_link link)
{
    static const double lane_gb_s[] = {0, 0.25, 0.5, 0.985, 1.969, 3.938, 7.563};
    return lane_gb_s[link.gen] * link.width;
}

static double lesser(double a, double b)
{
    return a < b ? a : b;
}

double sim_peer_gb_s(const struct sim_gpu *from, const struct sim_gpu *to)
{
    double rate =
        lesser(from->nvlinks_up * from->spec.nvlink_gb_s, to->nvlinks_up * to->spec.nvlink_gb_s);
    if (rate == 0)
        rate = lesser(sim_link_gb_s(from->pci.link), sim_link_gb_s(to->pci.link));
    struct sim_place a = {from->node, from->index}, b = {to->node, to->index};
    return 0.83 * rate * sim_number_or(sim_path_fault(a, b, "peer-speed"), 1);
}
