/*
 * The watch's worker. An order has a "step" (observers.h) and "cards", each with its "address" and,
 * for a worker that takes over from another, the "state" so far. The answer has the "gpus" and
 * slices as they now stand; a survey's also has what it learnt of the "system".
 */
#include <stdlib.h>

#include "checks/monitor/monitor.h"
#include "checks/monitor/readers.h"
#include "device/nvidia/probe.h"
#include "host/system.h"
#include "runtime/serve.h"

static const double SAMPLING_PERIOD = 0.1;
enum {
    XIDS_AT_ONCE = 1000 /* a storm must not keep us from answering */
};

static LIST(struct probe *) probes;
static struct system found;
static bool tried, started;
static nvmlEventSet_t xid_events;

static void start(void)
{
    tried = true;
    started = nvml_start() == 0;
    found.nvml_failure = call_take_failure();
    found.nvml_library = nvml_library();
    found.nvml_version = library_version(found.nvml_library);
    found.driver_version = system_driver_version();
    if (found.nvml_failure.code == NVML_ERROR_LIB_RM_VERSION_MISMATCH && found.driver_version)
        found.matching_library = nvml_library_of_version(found.driver_version);
    char version[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    if (started && !found.driver_version &&
        NVML(0, nvmlSystemGetDriverVersion, version, sizeof version) == NVML_SUCCESS)
        found.driver_version = xstrdup(version);
}

static struct probe *find_probe(pci_address bus_id, const json_t *state_so_far)
{
    LIST_EACH(struct probe *, probe, probes)
        if ((*probe)->gpu.bus_id == bus_id)
            return *probe;
    if (system_find_gpu(&found, bus_id))
        return NULL;
    struct bus_gpu *on_bus = LIST_ADD(found.bus_gpus);
    on_bus->bus_id = bus_id;
    struct probe *probe = probe_open(on_bus, started);
    if (probe && state_so_far)
        schema_decode(&device_state_schema, state_so_far, &probe->gpu.state, &(struct error){0});
    if (probe)
        *LIST_ADD(probes) = probe;
    return probe;
}

/* In some sandboxes /sys does not list the bus. */
static void find_unlisted(void)
{
    for (unsigned index = 0, count = started ? nvml_count() : 0; index < count; index++) {
        pci_address bus_id = nvml_address_of(index);
        if (bus_id)
            find_probe(bus_id, NULL);
    }
}

static void collect_xids(void)
{
    nvmlEventData_t event;
    for (int i = 0; xid_events && i < XIDS_AT_ONCE; i++) {
        if (NVML(0, nvmlEventSetWait, xid_events, &event, 0) != NVML_SUCCESS)
            return;
        LIST_EACH(struct probe *, probe, probes)
            if ((*probe)->handle == event.device)
                state_add_xid(&(*probe)->gpu.state, (int)event.eventData, false);
    }
}

static void read_first(struct probe *probe)
{
    if (probe->read_before)
        return;
    if (!xid_events)
        NVML(0, nvmlEventSetCreate, &xid_events);
    probe->gpu.state.xids_watched =
        xid_events && ASK(probe, nvmlDeviceRegisterEvents, probe->handle,
                          nvmlEventTypeXidCriticalError, xid_events) == NVML_SUCCESS;
    probe_read(probe);
}

static void sample_all(void)
{
    LIST_EACH(struct probe *, probe, probes)
        if ((*probe)->sampled)
            probe_sample(*probe);
    collect_xids();
    call_begin("");
}

/* The survey is answered first, so that this runs while CUDA and MPI start. */
static void read_ahead(void)
{
    LIST_EACH(struct probe *, probe, probes)
        read_first(*probe);
    call_begin("");
    worker_between_orders(NULL, 0);
}

static void take_step(struct probe *probe, enum monitor_step step)
{
    probe_read_occupancy(probe);
    probe_read_recovery(probe);
    if (step == STEP_SURVEY)
        return;
    if (step == STEP_READ && probe->read_before)
        probe_read(probe);
    read_first(probe);
    probe_sample(probe);
    if (step == STEP_READ)
        probe_confirm_slowdown(probe);
    probe->sampled = true;
}

static void report(struct probe *probe, enum monitor_step step, json_t *gpus)
{
    struct state_sample sample = {0};
    if (step == STEP_READ)
        sample = probe_take_samples(probe);
    for (size_t i = 0; i < probe_device_count(probe); i++) {
        struct gpu gpu = probe_device(probe, i);
        gpu.series.at = &sample;
        gpu.series.count = step == STEP_READ;
        json_array_append_new(gpus, schema_encode(&gpu_schema, &gpu));
    }
}

json_t *monitor_task(const json_t *order)
{
    enum monitor_step step = (enum monitor_step)json_integer_value(json_object_get(order, "step"));
    const json_t *cards = json_object_get(order, "cards"), *card;
    if (!tried)
        start();

    LIST(struct probe *) asked = {0};
    size_t i;
    json_array_foreach(cards, i, card) {
        pci_address bus_id = (pci_address)json_integer_value(json_object_get(card, "address"));
        struct probe *probe = find_probe(bus_id, json_object_get(card, "state"));
        if (probe)
            *LIST_ADD(asked) = probe;
    }
    if (step == STEP_SURVEY && !json_array_size(cards)) {
        find_unlisted();
        LIST_EACH(struct probe *, probe, probes)
            *LIST_ADD(asked) = *probe;
    }
    LIST_EACH(struct probe *, probe, asked)
        take_step(*probe, step);
    collect_xids();
    call_begin("");

    json_t *gpus = json_array(), *answer = json_pack("{so}", "gpus", gpus);
    LIST_EACH(struct probe *, probe, asked)
        report(*probe, step, gpus);
    free(asked.at);
    if (step == STEP_SURVEY) {
        json_object_set_new(answer, "system", schema_encode(&system_schema, &found));
        worker_between_orders(read_ahead, 0);
    } else {
        worker_between_orders(sample_all, SAMPLING_PERIOD);
    }
    return answer;
}
