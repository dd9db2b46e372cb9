#include "checks/link/mpi_rank.h"

#include <stdlib.h>

#include "checks/link/guard.h"
#include "checks/link/links.h"
#include "checks/link/note.h"
#include "device/gpu.h"
#include "runtime/mpi/job.h"

/* A rank that is stuck sends no heartbeats, so it must be freed before it counts as silent. */
static const double GUARD_SHARE = 0.75, WAIT_SHARE = 0.5;

struct attempt {
    const json_t *order;
    struct exchange exchange;
    struct node_path path;
};

static int upload(void *device, const void *host, size_t bytes)
{
    return gpu_ops.upload((device_address)device, host, bytes);
}

static int download(void *host, const void *device, size_t bytes)
{
    return gpu_ops.download(host, (device_address)device, bytes);
}

/* Kept to the end: MPI may hold on to it until MPI_Finalize. */
static struct device_memory memory = {.upload = upload, .download = download};

static void open_gpu(void *context)
{
    const struct attempt *attempt = context;
    int device;
    struct device_context *primary;
    device_address base;
    if (gpu_ops.start() < 0 ||
        gpu_ops.find_device(note_text(attempt->order, "uuid"), &device) < 0 ||
        gpu_ops.open_context(device, &primary) < 0)
        return;
    struct gpu_error error = gpu_ops.allocate(&base, EXCHANGE_BYTES);
    if (error.class != ERROR_NONE)
        call_failed(error.call, error.name, error.code);
    memory.base = (char *)base; /* NOLINT(performance-no-int-to-ptr): MPI takes pointers */
}

static void send_to_self(void *context)
{
    struct attempt *attempt = context;
    attempt->exchange.rank = job_get()->rank;
    attempt->exchange.node = job_get()->node;
    exchange_with_self(&attempt->exchange, &attempt->path.result);
}

static void send_to_partner(void *context)
{
    struct attempt *attempt = context;
    exchange_run(&attempt->exchange, &attempt->path);
}

/* A GPU that this rank cannot open says nothing about MPI. */
static void try_to_open(struct attempt *attempt, double deadline)
{
    struct result opening = {0};
    guard_run(open_gpu, attempt, "opening the GPU", deadline, &opening);
    if (memory.base)
        return;
    result_fail(&opening, call_take_failure());
    char *seen = failure_describe(&opening.failure);
    result_skip(&attempt->path.result, OUTCOME_NOT_RUN, "%s", seen);
    free(seen);
    schema_release(&result_schema, &opening);
}

json_t *links_task(const json_t *order)
{
    double deadline = note_number(order, "deadline");
    struct attempt attempt = {
        .order = order,
        .exchange = {.rank = note_int(order, "rank"),
                     .node = note_int(order, "node"),
                     .number = note_int(order, "number"),
                     .leads = note_flag(order, "leads"),
                     .deadline = WAIT_SHARE * deadline,
                     .device = &memory},
    };
    bool opens = note_int(order, "step") == MPI_RANK_OPEN;
    if (opens)
        try_to_open(&attempt, GUARD_SHARE * deadline);
    if (memory.base)
        guard_run(opens ? send_to_self : send_to_partner, &attempt, "a transfer",
                  GUARD_SHARE * deadline, &attempt.path.result);
    json_t *answer = schema_encode(&node_path_schema, &attempt.path);
    schema_release(&node_path_schema, &attempt.path);
    return answer;
}
