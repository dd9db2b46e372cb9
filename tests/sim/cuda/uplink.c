/*
 * GPUs behind one PCIe switch share its link to the host. A simulated copy takes no real time, so
 * copies that were meant to overlap would miss each other. Hence a GPU that begins to copy waits a
 * moment for its neighbours, and shares with those that came until it next frees memory.
 */
#include <unistd.h>

#include "cuda/driver.h"

static const double PATIENCE_S = 0.06;

struct neighbour {
    const struct sim_live *live;
    unsigned spells_before;
};

static bool has_come(const struct neighbour *neighbour)
{
    return neighbour->live->copy_spells != neighbour->spells_before ||
           sim_process_alive(&(struct sim_process){.pid = neighbour->live->copying});
}

static int list_neighbours(const struct sim_gpu *gpu, struct neighbour neighbours[SIM_MAX_GPUS])
{
    const struct sim_node *node = sim_node();
    int count = 0;
    for (const struct sim_gpu *other = node->gpus; other < node->gpus + node->gpu_count; other++)
        if (other != gpu && other->uplink == gpu->uplink && sim_gpu_loaded(other))
            neighbours[count++] = (struct neighbour){&other->live, other->live.copy_spells};
    return count;
}

int uplink_join(CUcontext context)
{
    if (context->uplink_users)
        return context->uplink_users;
    struct neighbour awaited[SIM_MAX_GPUS];
    int count = list_neighbours(context->gpu, awaited), users = 1;
    context->gpu->live.copying = getpid();
    __atomic_fetch_add(&context->gpu->live.copy_spells, 1, __ATOMIC_SEQ_CST);
    for (double until = sim_now() + PATIENCE_S; count > 0; usleep(1000)) {
        bool last_look = sim_now() > until;
        for (int i = count; i-- > 0;)
            if (has_come(&awaited[i])) {
                awaited[i] = awaited[--count];
                users++;
            }
        if (last_look)
            break;
    }
    return context->uplink_users = users;
}

void uplink_leave(CUcontext context)
{
    if (context->uplink_users)
        context->gpu->live.copying = 0;
    context->uplink_users = 0;
}
