/* Opens the GPU, takes its inventory and loads the kernels. */
#include "checks/gpu/context.h"
#include "checks/node_run.h"

static int on_worker(struct check_context *context, const json_t *order, json_t *answer)
{
    (void)answer;
    struct inventory *inventory = &context->measured.inventory;
    if (gpu_ops.start() < 0 || gpu_ops.find_device(context->uuid, &context->device) < 0 ||
        gpu_ops.take_inventory(context->device, inventory, &context->capability) < 0)
        return -1;
    inventory->drives_display |= json_is_true(json_object_get(order, "drives_display"));
    if (gpu_ops.open_context(context->device, &context->device_context) < 0)
        return -1;
    if (context->settings.wanted[CHECK_GEMM])
        gpu_ops.matmul->load_in_background();
    return stream_open(&context->stream);
}

/* CUDA knows of a display only where it brings a watchdog with it. NVML knows of all. */
static void on_leader(struct node_run *run)
{
    LIST_EACH(struct gpu_slot, slot, run->slots)
        slot_order(run, slot, CHECK_CONTEXT,
                   json_pack("{sb}", "drives_display", slot->gpu->state.drives_display));
    LIST_EACH(struct gpu_slot, slot, run->slots)
        json_decref(slot_collect(slot));
}

const struct check check_context = {.on_worker = on_worker, .on_leader = on_leader};
