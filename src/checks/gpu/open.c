/* Opens the GPU, takes its inventory and loads the kernels. */
#include "checks/gpu/context.h"
#include "checks/node_run.h"
#include "device/nvidia/cublas.h"

/* CU_DEVICE_ATTRIBUTE_MPS_ENABLED, which headers before CUDA 12.3 lack. */
static const int ATTRIBUTE_MPS_ENABLED = 133;

/* An older driver does not know every attribute. */
static struct fact attribute(CUdevice device, int which)
{
    int value;
    call_begin("cuDeviceGetAttribute");
    CUresult error = cuda.cuDeviceGetAttribute(&value, (CUdevice_attribute)which, device);
    return error == CUDA_SUCCESS ? fact_of(value) : fact_error((int)error);
}

static bool has(CUdevice device, int which)
{
    return fact_or(attribute(device, which), 0) != 0;
}

/* The three attributes of a limit follow each other. */
static char *dimensions(CUdevice device, int x)
{
    char *text = NULL;
    for (int axis = 0; axis < 3; axis++)
        text_append(&text, " x ", "%.0f", fact_or(attribute(device, x + axis), 0));
    return text;
}

static int require(CUdevice device, CUdevice_attribute which, int *value)
{
    return CU(cuDeviceGetAttribute, value, which, device);
}

static int take_inventory(struct check_context *context, bool drives_display)
{
    CUdevice device = context->device;
    struct inventory *out = &context->measured.inventory;
    size_t bytes;
    int major, minor, sms;
    if (CU(cuDeviceTotalMem, &bytes, device) < 0 ||
        require(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major) < 0 ||
        require(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor) < 0 ||
        require(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &sms) < 0)
        return -1;
    context->capability = 10 * major + minor;
    schema_release(&inventory_schema, out);
    *out = (struct inventory){
        .compute_capability = xasprintf("%d.%d", major, minor),
        .sms = fact_of(sms),
        .threads_per_sm = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        .threads_per_block = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .block_limit = dimensions(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
        .grid_limit = dimensions(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
        .shared_per_block_bytes =
            attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .l2_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        .memory_bytes = fact_of((double)bytes),
        .memory_clock_khz = attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE),
        .memory_bus_bits = attribute(device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH),
        .integrated = has(device, CU_DEVICE_ATTRIBUTE_INTEGRATED),
        .drives_display = drives_display || has(device, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT),
        .host_manages_memory =
            has(device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES),
        .mps_client = has(device, ATTRIBUTE_MPS_ENABLED),
    };
    return 0;
}

static int on_worker(struct check_context *context, const json_t *order, json_t *answer)
{
    (void)answer;
    if (cuda_start() < 0 || cuda_find_device(context->uuid, &context->device) < 0 ||
        take_inventory(context, json_is_true(json_object_get(order, "drives_display"))) < 0 ||
        CU(cuDevicePrimaryCtxRetain, &context->cuda_context, context->device) < 0 ||
        CU(cuCtxSetCurrent, context->cuda_context) < 0)
        return -1;
    if (context->settings.wanted[CHECK_GEMM])
        cublas_open_ahead();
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
