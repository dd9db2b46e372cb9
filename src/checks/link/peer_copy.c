#include "checks/link/peer_copy.h"

#include <math.h>
#include <stdlib.h>

#include "checks/gpu/buffer.h"
#include "checks/gpu/context.h"

enum {
    /* As in nvbandwidth. */
    WARM_UP_COPIES = 4,
    TIMED_COPIES = 16,
    PLACES = 2 + TIMED_COPIES,
    LARGEST_COPY =
        128 << 20, /* a third of a millisecond on NVLink, far above a copy's fixed cost */
    MEMORY_SHARE = 128,
    GRANULE = 4096,
};

static const char *step_name(int value)
{
    static const char *const names[] = {"open",      "attach",   "prepare", "copy", "verify",
                                        "stage-out", "stage-in", "detach",  "close"};
    return NAME_AT(names, value);
}

static const char *mode_name(int value)
{
    static const char *const names[] = {"small", "one-way", "both-ways"};
    return NAME_AT(names, value);
}

static const struct schema peer_block_schema = MESSAGE_SCHEMA(
    peer_block, MESSAGE_FIELD(struct peer_block, handle), MESSAGE_FIELD(struct peer_block, room));
const struct schema peer_order_schema =
    MESSAGE_SCHEMA(peer_order, MESSAGE_ENUM(struct peer_order, step, step_name),
                   MESSAGE_ENUM(struct peer_order, mode, mode_name),
                   MESSAGE_FIELD(struct peer_order, bytes), MESSAGE_FIELD(struct peer_order, seed),
                   MESSAGE_STRUCT(struct peer_order, partner, peer_block_schema));
const struct schema peer_answer_schema =
    MESSAGE_SCHEMA(peer_answer, MESSAGE_FIELD(struct peer_answer, done),
                   MESSAGE_STRUCT(struct peer_answer, result, result_schema),
                   MESSAGE_STRUCT(struct peer_answer, block, peer_block_schema),
                   MESSAGE_FIELD(struct peer_answer, seconds));

struct block {
    device_address source;
    size_t room;
};

/* Kept between orders. */
struct peer_state {
    struct block own, partner;
    struct gpu_stream return_stream;
};

struct step {
    struct check_context *context;
    struct peer_state *state;
    const struct peer_order *order;
    struct peer_answer *answer;
    size_t bytes;
    int places; /* of the inbox, that are in use */
    uint64_t seed;
};

static device_address warm_up_place(struct block block)
{
    return block.source + block.room;
}

static device_address inbox_place(struct block block, int place)
{
    return block.source + (2 + place) * block.room;
}

static int open_block(struct step *step)
{
    struct peer_state *state = step->state;
    size_t free_bytes;
    if (gpu_ops.available_memory(&free_bytes) < 0)
        return -1;
    size_t room = context_size(step->context, LARGEST_COPY, MEMORY_SHARE);
    while (PLACES * room > free_bytes / 2 && room >= 2 * (size_t)GRANULE)
        room /= 2;
    room -= room % GRANULE;
    if (buffer_allocate(&state->own.source, PLACES * room) < 0)
        return -1;
    state->own.room = room;

    struct ipc_handle handle;
    if (gpu_ops.ipc_export(state->own.source, &handle) == 0)
        step->answer->block.handle = message_text_of_bytes(&handle, sizeof handle);
    call_fail_result(&step->answer->result);
    step->answer->block.room = (int)room;
    return state->return_stream.handle ? 0 : stream_open(&state->return_stream);
}

/* A refusal is no fault of this GPU, so it goes into the answer. */
static int attach(struct step *step)
{
    struct peer_state *state = step->state;
    const struct peer_block *block = &step->order->partner;
    struct ipc_handle handle;
    /* With no handle, the partner's own refusal is on record already. */
    if (message_bytes_of_text(block->handle, &handle, sizeof handle))
        gpu_ops.ipc_open(&handle, &state->partner.source);
    state->partner.room = block->room;
    call_fail_result(&step->answer->result);
    return 0;
}

static int prepare(struct step *step)
{
    struct gpu_stream *stream = &step->context->stream;
    if (buffer_fill(stream, step->state->own.source, step->bytes, step->seed) < 0)
        return -1;
    for (int place = 0; place < step->places; place++)
        if (buffer_poison(stream, inbox_place(step->state->own, place), step->bytes) < 0)
            return -1;
    return stream_wait(stream);
}

static int queue_small_copies(const struct step *step, struct gpu_stream *stream, struct block to,
                              struct block from)
{
    if (stream_start_timer(stream) < 0)
        return -1;
    for (size_t at = 0; at < step->bytes; at += PEER_SMALL_BYTES)
        if (gpu_ops.queue_copy(inbox_place(to, 0) + at, from.source + at, PEER_SMALL_BYTES,
                               stream->handle) < 0)
            return -1;
    return stream_stop_timer(stream);
}

/* The host queues the timed copies while the GPU warms up, so its delays are not timed. */
static int queue_copies(const struct step *step, struct gpu_stream *stream, struct block to,
                        struct block from)
{
    if (step->order->mode == PEER_SMALL)
        return queue_small_copies(step, stream, to, from);
    for (int i = 0; i < WARM_UP_COPIES; i++)
        if (gpu_ops.queue_copy(warm_up_place(to), from.source, step->bytes, stream->handle) < 0)
            return -1;
    if (stream_start_timer(stream) < 0)
        return -1;
    for (int place = 0; place < step->places; place++)
        if (gpu_ops.queue_copy(inbox_place(to, place), from.source, step->bytes, stream->handle) <
            0)
            return -1;
    return stream_stop_timer(stream);
}

static int copy(struct step *step)
{
    struct peer_state *state = step->state;
    struct gpu_stream *stream = &step->context->stream;
    double out, back = 0;
    if (queue_copies(step, stream, state->partner, state->own) < 0)
        return -1;
    if (step->order->mode == PEER_BOTH_WAYS &&
        (queue_copies(step, &state->return_stream, state->own, state->partner) < 0 ||
         stream_read_timers(&state->return_stream, &back) < 0))
        return -1;
    if (stream_read_timers(stream, &out) < 0)
        return -1;
    step->answer->seconds = fmax(out, back) / step->places;
    return 0;
}

static int verify(struct step *step)
{
    step->answer->result.outcome = OUTCOME_PASSED;
    for (int place = 0; place < step->places; place++)
        if (buffer_verify(&step->context->stream, inbox_place(step->state->own, place), step->bytes,
                          step->seed, "copy", &step->answer->result) < 0)
            return -1;
    return 0;
}

static int stage_out(struct step *step, void *host)
{
    if (gpu_ops.download(host, step->state->own.source, step->bytes) < 0)
        return -1;
    step->answer->result.outcome = OUTCOME_PASSED;
    pattern_verify_host(host, step->bytes, step->seed, "copy", &step->answer->result);
    return 0;
}

static int stage_in(struct step *step, void *host)
{
    pattern_fill_host(host, step->bytes, step->seed);
    for (int place = 0; place < step->places; place++)
        if (gpu_ops.queue_upload(inbox_place(step->state->own, place), host, step->bytes,
                                 step->context->stream.handle) < 0)
            return -1;
    return verify(step);
}

static int stage(struct step *step)
{
    if (prepare(step) < 0)
        return -1;
    void *host = xcalloc(step->bytes, 1);
    int status = step->order->step == PEER_STAGE_OUT ? stage_out(step, host) : stage_in(step, host);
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

int peer_copy_run(struct check_context *context)
{
    static int (*const steps[])(struct step *) = {
        [PEER_OPEN] = open_block, [PEER_ATTACH] = attach, [PEER_PREPARE] = prepare,
        [PEER_COPY] = copy,       [PEER_VERIFY] = verify, [PEER_STAGE_OUT] = stage,
        [PEER_STAGE_IN] = stage,  [PEER_DETACH] = detach, [PEER_CLOSE] = close_block,
    };
    const struct peer_order *order = context->order;
    struct step step = {
        .context = context,
        .state = context_state(context, CHECK_PEER, sizeof *step.state),
        .order = order,
        .answer = context->answer,
        .bytes = order->bytes,
        .places = order->mode == PEER_SMALL ? 1 : TIMED_COPIES,
        .seed = order->seed,
    };
    int status = steps[order->step](&step);
    step.answer->done = status == 0;
    return status;
}
