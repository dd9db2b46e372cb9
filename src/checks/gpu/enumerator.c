#include "checks/gpu/enumerator.h"

#include "device/nvidia/cuda.h"
#include "model/launch.h"

static int describe_device(int ordinal, struct cuda_device *out)
{
    CUdevice device;
    char name[256], bus_id[32];
    if (CU(cuDeviceGet, &device, ordinal) < 0 ||
        CU(cuDeviceGetName, name, sizeof name, device) < 0 ||
        CU(cuDeviceGetPCIBusId, bus_id, sizeof bus_id, device) < 0)
        return -1;
    *out = (struct cuda_device){cuda_device_uuid(device), pci_parse(bus_id), xstrdup(name)};
    return out->uuid ? 0 : -1;
}

static void list_devices(struct view *view)
{
    int count;
    if (cuda_start() < 0 || CU(cuDeviceGetCount, &count) < 0)
        return;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        struct cuda_device device = {0};
        if (describe_device(ordinal, &device) == 0)
            *LIST_ADD(view->devices) = device;
        else
            schema_release(&cuda_device_schema, &device);
    }
}

/* A failure is dropped here: the context check meets it again, and records it for its GPU. */
static void warm_up(void)
{
    CUdevice device;
    CUcontext context;
    if (CU(cuDeviceGet, &device, 0) == 0)
        CU(cuDevicePrimaryCtxRetain, &context, device);
    struct failure dropped = call_take_failure();
    schema_release(&failure_schema, &dropped);
}

json_t *enumerator_task(const json_t *order)
{
    struct view view = {.build_cuda = fact_of(CUDA_VERSION)};
    list_devices(&view);
    view.failure = call_take_failure();
    view.library = xstrdup(cuda_library());
    int version;
    if (cuda.cuDriverGetVersion && cuda.cuDriverGetVersion(&version) == CUDA_SUCCESS)
        view.driver_cuda = fact_of(version);
    if (view.devices.count == 1 && json_is_true(json_object_get(order, "warm_up")))
        warm_up();

    json_t *answer = schema_encode(&view_schema, &view);
    schema_release(&view_schema, &view);
    return answer;
}
