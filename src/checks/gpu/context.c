#include "checks/gpu/context.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "checks/node_run.h"
#include "device/gpu.h"
#include "host/affinity.h"

static const double MIB = 1 << 20, GIB = 1 << 30;

enum {
    SIZE_ALIGNMENT = 4096
};

static struct check_context own;

static void configure(struct check_context *context, const json_t *order)
{
    context->uuid = xstrdup(json_string_value(json_object_get(order, "uuid")));
    schema_decode(&settings_schema, json_object_get(order, "settings"), &context->settings,
                  &(struct error){0});
    affinity_move_to(json_string_value(json_object_get(order, "cpus")));
}

/* After a failed call. False if the error is sticky: every later call gives it too. */
static bool stream_recovers(struct gpu_stream *stream)
{
    bool sound = stream->tallies && stream_reset(stream) == 0 && stream_wait(stream) == 0;
    struct failure repeated = call_take_failure();
    schema_release(&failure_schema, &repeated);
    return sound;
}

/* A node's peer copies take a thousand orders, and unchanged members would fill the replies. */
static void omit_if_unchanged(json_t *reply, const char *key, json_t **sent)
{
    json_t *now = json_object_get(reply, key);
    if (json_equal(now, *sent)) {
        json_object_del(reply, key);
    } else {
        json_decref(*sent);
        *sent = json_incref(now);
    }
}

json_t *context_task(const json_t *order)
{
    struct check_context *context = &own;
    if (!context->uuid)
        configure(context, order);
    enum check_id id = json_integer_value(json_object_get(order, "check"));
    struct measured *measured = &context->measured;
    measured->result.outcome = OUTCOME_PASSED;

    json_t *answer = json_object();
    double began = clock_now();
    int status = checks[id]->on_worker(context, json_object_get(order, "order"), answer);
    /* The check may have overlooked a failure, in its clean-up say. */
    struct failure failure = call_take_failure();
    if (status < 0 || failure.kind != FAILURE_NONE) {
        result_fail(&measured->result, failure);
        measured->halt |= id == CHECK_CONTEXT || !stream_recovers(&context->stream);
    }
    measured->result.seconds = clock_now() - began;

    json_t *reply = schema_encode(&measured_schema, measured);
    omit_if_unchanged(reply, "inventory", &context->sent_inventory);
    omit_if_unchanged(reply, "coverage", &context->sent_coverage);
    json_object_set_new(reply, "answer", answer);
    schema_release(&result_schema, &measured->result);
    memset(measured->metrics, 0, sizeof measured->metrics);
    return reply;
}

void *context_state(struct check_context *context, enum check_id check, size_t size)
{
    if (!context->states[check])
        context->states[check] = xcalloc(1, size);
    return context->states[check];
}

void context_record(struct check_context *context, enum metric_id metric, double value)
{
    if (context->measured.result.outcome != OUTCOME_FAILED && isfinite(value))
        context->measured.metrics[metric] = fact_of(value);
}

json_t *enumerator_task(const json_t *order)
{
    struct view view = {0};
    gpu_ops.enumerate(&view, json_is_true(json_object_get(order, "warm_up")));
    json_t *answer = schema_encode(&view_schema, &view);
    schema_release(&view_schema, &view);
    return answer;
}

/* The context check: opens the GPU, takes its inventory and loads the kernels. */
static int open_gpu(struct check_context *context, const json_t *order, json_t *answer)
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

/* CUDA knows of a display only if it puts a time limit on kernels. The monitor knows of all. */
static void on_leader(struct node_run *run)
{
    LIST_EACH(struct gpu_slot, slot, run->slots)
        slot_order(run, slot, CHECK_CONTEXT,
                   json_pack("{sb}", "drives_display", slot->gpu->state.drives_display));
    LIST_EACH(struct gpu_slot, slot, run->slots)
        json_decref(slot_collect(slot));
}

const struct check check_context = {.on_worker = open_gpu, .on_leader = on_leader};

static double host_available_bytes(void)
{
    static const char key[] = "MemAvailable:";
    char *text = file_read_text("/proc/meminfo");
    const char *line = text ? strstr(text, key) : NULL;
    double bytes = line ? strtod(line + strlen(key), NULL) * 1024 : INFINITY;
    free(text);
    return bytes;
}

static void cap(struct room *room, double bytes, const char *reason)
{
    if (bytes >= (double)room->bytes)
        return;
    room->bytes = (size_t)bytes;
    room->headroom_reason = reason;
}

int context_room(const struct check_context *context, struct room *room)
{
    *room = (struct room){0};
    if (gpu_ops.available_memory(&room->free_bytes) < 0)
        return -1;
    /* The driver needs a little for itself, page tables above all. */
    double free_bytes = (double)room->free_bytes;
    room->bytes = (size_t)(free_bytes - fmin(free_bytes / 256, 128 * MIB));

    const struct inventory *inventory = &context->measured.inventory;
    if (inventory->host_manages_memory)
        cap(room, 0.95 * free_bytes, "the operating system manages this GPU's memory");
    if (inventory->drives_display)
        cap(room, free_bytes - fmin(free_bytes / 4, GIB), "the GPU drives a display");
    if (inventory->integrated)
        cap(room, fmin(free_bytes, host_available_bytes()) / 2, "the GPU shares the host's memory");
    if (context->settings.memory_limit_bytes > 0)
        cap(room, context->settings.memory_limit_bytes, "the run has a memory limit");
    return 0;
}

size_t size_within(double memory, size_t most, size_t share)
{
    return MIN(most, MAX((size_t)memory / share / SIZE_ALIGNMENT, 1) * SIZE_ALIGNMENT);
}

size_t context_size(const struct check_context *context, size_t most, size_t share)
{
    double memory = context->measured.inventory.memory_bytes.value;
    if (context->settings.memory_limit_bytes > 0)
        memory = fmin(memory, context->settings.memory_limit_bytes);
    return size_within(memory, most, share);
}

unsigned context_scale(const struct check_context *context, unsigned full)
{
    return (unsigned)ceil(full * fmin(context->measured.inventory.memory_bytes.value / GIB, 1));
}
