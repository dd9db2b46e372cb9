/*
 * The monitor's worker. An order has a "step" (readers.h) and "cards", each with its "address" and,
 * for a worker that takes over from another, the "state" so far. The answer has the "gpus" and
 * slices as they now stand; a survey's also has what it learnt of the "system".
 */
#include <stdlib.h>

#include "checks/monitor/monitor.h"
#include "checks/monitor/readers.h"
#include "device/gpu.h"
#include "runtime/serve.h"

static const double SAMPLING_PERIOD = 0.1;

struct card {
    pci_address bus_id;
    struct probe *probe;
    bool read_before, sampled;
};
typedef LIST(struct card *) card_list;

struct monitor_worker {
    struct probe_set *probes; /* NULL before the first order */
    struct system found;
    card_list cards;
};

static struct monitor_worker own;

/* Opens it the first time. NULL if the GPU cannot be reached. */
static struct card *find_card(struct monitor_worker *worker, pci_address bus_id,
                              const json_t *state_so_far)
{
    LIST_EACH(struct card *, card, worker->cards)
        if ((*card)->bus_id == bus_id)
            return *card;
    if (system_find_gpu(&worker->found, bus_id))
        return NULL;
    struct bus_gpu *on_bus = LIST_ADD(worker->found.bus_gpus);
    on_bus->bus_id = bus_id;
    struct probe *probe = gpu_ops.state->open(worker->probes, on_bus);
    if (!probe)
        return NULL;
    if (state_so_far)
        schema_decode(&device_state_schema, state_so_far, gpu_ops.state->state(probe),
                      &(struct error){0});
    struct card *card = xcalloc(1, sizeof *card);
    *card = (struct card){.bus_id = bus_id, .probe = probe};
    *LIST_ADD(worker->cards) = card;
    return card;
}

/* In some sandboxes /sys does not list the bus. */
static void find_unlisted(struct monitor_worker *worker)
{
    for (unsigned index = 0, count = gpu_ops.state->count(worker->probes); index < count; index++) {
        pci_address bus_id = gpu_ops.state->address_of(index);
        if (bus_id)
            find_card(worker, bus_id, NULL);
    }
}

static void read_card(struct monitor_worker *worker, struct card *card)
{
    gpu_ops.state->read(worker->probes, card->probe);
    card->read_before = true;
}

static void sample_all(void)
{
    struct monitor_worker *worker = &own;
    LIST_EACH(struct card *, card, worker->cards)
        if ((*card)->sampled)
            gpu_ops.state->sample((*card)->probe);
    gpu_ops.state->collect_xids(worker->probes);
    call_begin("");
}

/* The survey is answered first, so that this runs while CUDA and MPI start. */
static void read_ahead(void)
{
    struct monitor_worker *worker = &own;
    LIST_EACH(struct card *, card, worker->cards)
        if (!(*card)->read_before)
            read_card(worker, *card);
    call_begin("");
    worker_between_orders(NULL, 0);
}

static void take_step(struct monitor_worker *worker, struct card *card, enum monitor_step step)
{
    gpu_ops.state->read_usage(card->probe);
    if (step == STEP_SURVEY)
        return;
    if (step == STEP_READ || !card->read_before)
        read_card(worker, card);
    gpu_ops.state->sample(card->probe);
    if (step == STEP_READ)
        gpu_ops.state->confirm_slowdown(card->probe);
    card->sampled = true;
}

static void report(struct probe *probe, enum monitor_step step, json_t *gpus)
{
    struct state_sample sample = {0};
    if (step == STEP_READ)
        sample = gpu_ops.state->take_samples(probe);
    for (size_t i = 0; i < gpu_ops.state->device_count(probe); i++) {
        struct gpu gpu = gpu_ops.state->device(probe, i);
        gpu.series.at = &sample;
        gpu.series.count = step == STEP_READ;
        json_array_append_new(gpus, schema_encode(&gpu_schema, &gpu));
    }
}

json_t *monitor_task(const json_t *order)
{
    struct monitor_worker *worker = &own;
    enum monitor_step step = (enum monitor_step)json_integer_value(json_object_get(order, "step"));
    const json_t *cards = json_object_get(order, "cards"), *entry;
    if (!worker->probes)
        worker->probes = gpu_ops.state->start(&worker->found);

    card_list asked = {0};
    size_t i;
    json_array_foreach(cards, i, entry) {
        pci_address bus_id = (pci_address)json_integer_value(json_object_get(entry, "address"));
        struct card *card = find_card(worker, bus_id, json_object_get(entry, "state"));
        if (card)
            *LIST_ADD(asked) = card;
    }
    if (step == STEP_SURVEY && !json_array_size(cards)) {
        find_unlisted(worker);
        LIST_EACH(struct card *, card, worker->cards)
            *LIST_ADD(asked) = *card;
    }
    LIST_EACH(struct card *, card, asked)
        take_step(worker, *card, step);
    gpu_ops.state->collect_xids(worker->probes);
    call_begin("");

    json_t *gpus = json_array(), *answer = json_pack("{so}", "gpus", gpus);
    LIST_EACH(struct card *, card, asked)
        report((*card)->probe, step, gpus);
    free(asked.at);
    if (step == STEP_SURVEY) {
        json_object_set_new(answer, "system", schema_encode(&system_schema, &worker->found));
        worker_between_orders(read_ahead, 0);
    } else {
        worker_between_orders(sample_all, SAMPLING_PERIOD);
    }
    return answer;
}
