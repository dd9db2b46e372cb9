#include "checks/link/peer_copy.h"

#include <math.h>
#include <stdlib.h>

#include "checks/gpu/buffer.h"
#include "checks/gpu/context.h"
#include "checks/link/note.h"

enum {
    LARGEST_COPY = 256 << 20, /* under a millisecond on NVLink, yet far above a launch's cost */
    MEMORY_SHARE = 8,
    GRANULE = 64 << 10,
};

struct block {
    device_address source, inbox;
};

/* Kept between orders. */
struct peer_state {
    struct block own, partner;
    struct gpu_stream return_stream;
};

struct step {
    struct check_context *context;
    struct peer_state *state;
    const json_t *order;
    json_t *answer;
    struct result result;
    size_t bytes;
    uint64_t seed;
};

static int open_block(struct step *step)
{
    struct peer_state *state = step->state;
    size_t free_bytes;
    if (gpu_ops.available_memory(&free_bytes) < 0)
        return -1;
    size_t room = context_size(step->context, LARGEST_COPY, MEMORY_SHARE);
    while (room > free_bytes / 3 && room >= 2 * (size_t)GRANULE)
        room /= 2;
    room -= room % GRANULE;
    if (buffer_allocate(&state->own.source, 2 * room) < 0)
        return -1;
    state->own.inbox = state->own.source + room;

    struct ipc_handle handle;
    if (gpu_ops.ipc_export(state->own.source, &handle) == 0)
        note_set_bytes(step->answer, "handle", &handle, sizeof handle);
    else
        note_give_result(step->answer, &step->result);
    json_object_set_new(step->answer, "room", json_integer((json_int_t)room));
    return state->return_stream.handle ? 0 : stream_open(&state->return_stream);
}

/* A refusal is no fault of this GPU, so it goes into the answer. */
static int attach(struct step *step)
{
    struct peer_state *state = step->state;
    const json_t *block = json_object_get(step->order, "block");
    struct ipc_handle handle;
    note_get_bytes(block, "handle", &handle, sizeof handle);
    gpu_ops.ipc_open(&handle, &state->partner.source);
    state->partner.inbox = state->partner.source + note_int(block, "room");
    note_give_result(step->answer, &step->result);
    return 0;
}

static int prepare(struct step *step)
{
    struct gpu_stream *stream = &step->context->stream;
    if (buffer_fill(stream, step->state->own.source, step->bytes, step->seed) < 0 ||
        buffer_poison(stream, step->state->own.inbox, step->bytes) < 0)
        return -1;
    return stream_wait(stream);
}

static int queue_copies(struct gpu_stream *stream, device_address to, device_address from,
                        size_t bytes, size_t piece)
{
    if (stream_start_timer(stream) < 0)
        return -1;
    for (size_t at = 0; at < bytes; at += piece)
        if (gpu_ops.queue_copy(to + at, from + at, piece, stream->handle) < 0)
            return -1;
    return stream_stop_timer(stream);
}

static int copy(struct step *step)
{
    struct peer_state *state = step->state;
    enum peer_mode mode = note_int(step->order, "mode");
    struct gpu_stream *stream = &step->context->stream;
    size_t piece = mode == PEER_SMALL ? PEER_SMALL_BYTES : step->bytes;
    double out, back = 0;
    if (queue_copies(stream, state->partner.inbox, state->own.source, step->bytes, piece) < 0)
        return -1;
    if (mode == PEER_BOTH_WAYS && (queue_copies(&state->return_stream, state->own.inbox,
                                                state->partner.source, step->bytes, piece) < 0 ||
                                   stream_read_timers(&state->return_stream, &back) < 0))
        return -1;
    if (stream_read_timers(stream, &out) < 0)
        return -1;
    return json_object_set_new(step->answer, "seconds", json_real(fmax(out, back)));
}

static int verify(struct step *step)
{
    if (buffer_verify(&step->context->stream, step->state->own.inbox, step->bytes, step->seed,
                      "copy", &step->result) < 0)
        return -1;
    note_give_result(step->answer, &step->result);
    return 0;
}

static int stage_out(struct step *step, void *host)
{
    if (gpu_ops.download(host, step->state->own.source, step->bytes) < 0)
        return -1;
    pattern_verify_host(host, step->bytes, step->seed, "copy", &step->result);
    note_give_result(step->answer, &step->result);
    return 0;
}

static int stage_in(struct step *step, void *host)
{
    pattern_fill_host(host, step->bytes, step->seed);
    if (gpu_ops.queue_upload(step->state->own.inbox, host, step->bytes,
                             step->context->stream.handle) < 0)
        return -1;
    return verify(step);
}

static int stage(struct step *step)
{
    if (prepare(step) < 0)
        return -1;
    void *host = xcalloc(step->bytes, 1);
    int status = note_flag(step->order, "sends") ? stage_out(step, host) : stage_in(step, host);
    free(host);
    return status;
}

static int detach(struct step *step)
{
    device_address mapped = step->state->partner.source;
    step->state->partner.source = 0;
    return mapped ? gpu_ops.ipc_close(mapped) : 0;
}

static int close_block(struct step *step)
{
    gpu_ops.release(step->state->own.source);
    step->state->own.source = 0;
    return 0;
}

int peer_copy_run(struct check_context *context, const json_t *order, json_t *answer)
{
    static int (*const steps[])(struct step *) = {
        [PEER_OPEN] = open_block, [PEER_ATTACH] = attach,     [PEER_PREPARE] = prepare,
        [PEER_COPY] = copy,       [PEER_VERIFY] = verify,     [PEER_STAGE] = stage,
        [PEER_DETACH] = detach,   [PEER_CLOSE] = close_block,
    };
    struct step step = {
        .context = context,
        .state = context_state(context, CHECK_PEER, sizeof *step.state),
        .order = order,
        .answer = answer,
        .result = {.outcome = OUTCOME_PASSED},
        .bytes = note_int(order, "bytes"),
        .seed = (uint64_t)note_number(order, "seed"),
    };
    int status = steps[note_int(order, "step")](&step);
    schema_release(&result_schema, &step.result);
    json_object_set_new(answer, "done", json_boolean(status == 0));
    return status;
}
