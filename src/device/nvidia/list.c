#include "device/nvidia/list.h"

#include <stdlib.h>

#include "device/nvidia/probe.h"
#include "model/readings.h"

int state_list_gpus(struct node *node, struct error *error)
{
    if (nvml_start() < 0) {
        struct failure failure = call_take_failure();
        char *seen = failure_describe(&failure);
        error_set(error, "%s", seen);
        free(seen);
        schema_release(&failure_schema, &failure);
        return -1;
    }
    for (unsigned index = 0, count = nvml_count(); index < count; index++) {
        struct bus_gpu on_bus = {.bus_id = nvml_address_of(index)};
        struct probe *probe = on_bus.bus_id ? probe_open(&on_bus, true) : NULL;
        if (!probe)
            continue;
        for (size_t i = 0; i < probe_device_count(probe) && !probe_lost(probe); i++) {
            struct gpu gpu = probe_device(probe, i);
            merge_gpu(node, &gpu);
        }
        probe_destroy(probe);
    }
    return 0;
}
