#include "checks/gpu/far_copies.h"

#include "model/distance.h"

void far_copies_measure(struct node_run *run)
{
    LIST_EACH(struct gpu_slot, slot, run->slots) {
        const struct gpu *gpu = slot->gpu;
        struct rank *rank = &run->node->ranks.at[gpu->local_rank];
        /* With no near core to run on, the GPU's own figure was taken from afar too. */
        if (rank->gpu != gpu->bus_id || !distance_is_far(rank->distance) || !gpu->locality.cores ||
            gpu->parent_uuid || slot->halted ||
            gpu->checks[CHECK_HOST_BANDWIDTH].outcome != OUTCOME_PASSED)
            continue;
        slot_order(run, slot, CHECK_HOST_BANDWIDTH,
                   json_pack("{ssss}", "from_cpus", rank->cpus, "home_cpus", gpu->locality.cpus));
        json_t *answer = slot_collect(slot), *rate = json_object_get(answer, "h2d_gb_s");
        if (json_is_number(rate))
            rank->far_h2d_gb_s = fact_of(json_number_value(rate));
        json_decref(answer);
    }
}
