#include "checks/link/exchange_worker.h"

#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/status.h"
#include "checks/gpu/buffer.h"
#include "device/gpu.h"
#include "host/affinity.h"
#include "runtime/mpi/wire.h"

enum {
    EXCHANGE_WINDOW = 4, /* the most messages in flight */
    /* One message to send, then room to receive a window. */
    EXCHANGE_BYTES = (1 + EXCHANGE_WINDOW) * EXCHANGE_MESSAGE_BYTES,
    INBOX = EXCHANGE_MESSAGE_BYTES, /* its offset */
    PING_BYTES = 16,
    WARM_PINGS = 8,
    PINGS = 32,
    MOST_WINDOWS = 24,
    POISON = 0xa5,
};
/* Windows are sent until the best has been matched this closely, or this much time is spent. */
static const double AGREEMENT = 0.005, ENOUGH_SECONDS = 0.5;
/* A timed wait spins. It soon lets others have the core, and now and then carries messages. */
static const double YIELD_AFTER = 20e-6, POLL_GAP = 0.05;

struct exchange {
    struct exchange_worker *worker;
    const struct exchange_order *order;
    struct exchange_answer *answer;
    struct result *result;
    struct wire *wire;
    char *host;   /* with device memory, the host's copy of it */
    char *buffer; /* what MPI is given */
    bool abandoned;
    uint64_t seed;
};

static int fail(struct exchange *exchange, struct failure failure)
{
    result_fail(exchange->result, failure);
    exchange->abandoned = true;
    return -1;
}

static int finish_transfers(struct exchange *exchange)
{
    const struct exchange_order *order = exchange->order;
    double began = clock_attentive(), polled_at = began;
    while (!wire_idle(exchange->wire)) {
        double now = clock_attentive();
        /* A mean would count the time that it gave away. */
        if (now - began > YIELD_AFTER && !order->mean_of)
            sched_yield();
        if (now - polled_at < POLL_GAP)
            continue;
        polled_at = now;
        world_poll(exchange->worker->world);
        if (exchange->worker->cancelled) {
            result_combine(exchange->result,
                           &(struct result){.outcome = OUTCOME_NOT_RUN,
                                            .reason = "the partner stopped answering"});
            exchange->abandoned = true;
            return -1;
        }
        if (now - began > order->deadline)
            return fail(exchange, failure_of_hang("an MPI transfer", order->deadline));
    }
    struct failure failure = wire_failure(exchange->wire);
    return failure.kind == FAILURE_NONE ? 0 : fail(exchange, failure);
}

static int send_now(struct exchange *exchange, const void *bytes, size_t count)
{
    wire_send(exchange->wire, bytes, count);
    return finish_transfers(exchange);
}

static int receive_now(struct exchange *exchange, void *bytes, size_t count)
{
    wire_receive(exchange->wire, bytes, count);
    return finish_transfers(exchange);
}

static int upload(const struct exchange *exchange, size_t offset, size_t bytes)
{
    if (!exchange->order->on_device)
        return 0;
    return gpu_ops.upload((device_address)exchange->buffer + offset, exchange->host + offset,
                          bytes);
}

static int fill_source(const struct exchange *exchange, size_t bytes)
{
    pattern_fill_host(exchange->host, bytes, exchange->seed);
    return upload(exchange, 0, bytes);
}

static int poison_inbox(const struct exchange *exchange, size_t bytes)
{
    memset(exchange->host + INBOX, POISON, bytes);
    return upload(exchange, INBOX, bytes);
}

static int verify_inbox(const struct exchange *exchange, int messages, size_t bytes)
{
    if (exchange->order->on_device &&
        gpu_ops.download(exchange->host + INBOX, (device_address)exchange->buffer + INBOX,
                         messages * bytes) < 0)
        return -1;
    for (int i = 0; i < messages; i++)
        pattern_verify_host(exchange->host + INBOX + i * bytes, bytes, exchange->seed, "received",
                            exchange->result);
    return 0;
}

static int ping_once(struct exchange *exchange, size_t offset)
{
    bool leads = exchange->order->leads;
    wire_receive(exchange->wire, exchange->buffer + INBOX + offset, PING_BYTES);
    if (!leads && finish_transfers(exchange) < 0)
        return -1;
    return send_now(exchange, exchange->buffer + offset, PING_BYTES);
}

static int measure_latency(struct exchange *exchange, struct fact *latency_us)
{
    size_t bytes = (size_t)(WARM_PINGS + PINGS) * PING_BYTES;
    if (fill_source(exchange, bytes) < 0 || poison_inbox(exchange, bytes) < 0)
        return -1;
    double began = 0;
    for (size_t i = 0; i < WARM_PINGS + PINGS; i++) {
        if (i == WARM_PINGS)
            began = wire_clock();
        if (ping_once(exchange, i * PING_BYTES) < 0)
            return -1;
    }
    *latency_us = fact_of((wire_clock() - began) / (2 * PINGS) * 1e6);
    return verify_inbox(exchange, 1, bytes);
}

/* The time runs from when the partner is ready until it has confirmed the last byte. */
static int send_window(struct exchange *exchange, int messages, double *seconds)
{
    exchange->worker->announced_messages = messages;
    if (send_now(exchange, &exchange->worker->announced_messages, sizeof(int)) < 0 ||
        receive_now(exchange, &exchange->worker->token, 1) < 0)
        return -1;
    double began = wire_clock();
    for (int i = 0; i < messages; i++)
        wire_send(exchange->wire, exchange->buffer, EXCHANGE_MESSAGE_BYTES);
    if (receive_now(exchange, &exchange->worker->token, 1) < 0)
        return -1;
    *seconds = wire_clock() - began;
    exchange->answer->sent_bytes += (double)messages * EXCHANGE_MESSAGE_BYTES;
    return 0;
}

/*
 * A wire needs several messages in flight to stay full. A CPU that copies them does better with
 * one, which stays in its cache. Each size is repeated, as its first use is cold.
 */
static int choose_window(struct exchange *exchange, int *messages, double *best, double *spent)
{
    static const int sizes[] = {1, EXCHANGE_WINDOW, EXCHANGE_WINDOW, 1, 1, 1};
    for (size_t i = 0; i < COUNT_OF(sizes) && (i < 2 || *spent < ENOUGH_SECONDS); i++) {
        double seconds;
        if (send_window(exchange, sizes[i], &seconds) < 0)
            return -1;
        *spent += seconds;
        if (seconds / sizes[i] < *best) {
            *best = seconds / sizes[i];
            *messages = sizes[i];
        }
    }
    return 0;
}

/* Gives the seconds for a message. The best window counts, as others may disturb the rest. */
static int time_best(struct exchange *exchange, double *best)
{
    int messages = 1;
    double spent = 0, seconds;
    *best = INFINITY;
    if (choose_window(exchange, &messages, best, &spent) < 0)
        return -1;
    bool settled = false;
    for (int i = 0; i < MOST_WINDOWS && !settled && spent < ENOUGH_SECONDS; i++) {
        if (send_window(exchange, messages, &seconds) < 0)
            return -1;
        settled = fabs(seconds / messages - *best) < AGREEMENT * *best;
        *best = fmin(*best, seconds / messages);
        spent += seconds;
    }
    return 0;
}

static int time_mean(struct exchange *exchange, double *mean)
{
    int messages = 1, sent = 0;
    double total = 0, seconds;
    if (choose_window(exchange, &messages, &(double){INFINITY}, &(double){0}) < 0)
        return -1;
    for (; sent < exchange->order->mean_of; sent += messages) {
        if (send_window(exchange, messages, &seconds) < 0)
            return -1;
        total += seconds;
    }
    *mean = total / sent;
    return 0;
}

static int time_one(struct exchange *exchange, double *seconds)
{
    return send_window(exchange, 1, seconds);
}

typedef int timing(struct exchange *exchange, double *seconds);

static int send_windows(struct exchange *exchange, timing *time_them, struct fact *gb_s)
{
    double seconds;
    if (fill_source(exchange, EXCHANGE_MESSAGE_BYTES) < 0 || time_them(exchange, &seconds) < 0)
        return -1;
    if (seconds > 0)
        *gb_s = fact_of(EXCHANGE_MESSAGE_BYTES / seconds / 1e9);
    exchange->worker->announced_messages = 0;
    return send_now(exchange, &exchange->worker->announced_messages, sizeof(int));
}

static int receive_windows(struct exchange *exchange)
{
    while (receive_now(exchange, &exchange->worker->announced_messages, sizeof(int)) == 0) {
        int messages = exchange->worker->announced_messages;
        if (messages < 1 || messages > EXCHANGE_WINDOW)
            return 0;
        if (poison_inbox(exchange, (size_t)messages * EXCHANGE_MESSAGE_BYTES) < 0)
            return -1;
        for (size_t i = 0; i < (size_t)messages; i++)
            wire_receive(exchange->wire, exchange->buffer + INBOX + i * EXCHANGE_MESSAGE_BYTES,
                         EXCHANGE_MESSAGE_BYTES);
        /* One token says "ready". The next, after the wait for all of them, says "all here". */
        wire_send(exchange->wire, &exchange->worker->token, 1);
        if (finish_transfers(exchange) < 0 || send_now(exchange, &exchange->worker->token, 1) < 0 ||
            verify_inbox(exchange, messages, EXCHANGE_MESSAGE_BYTES) < 0)
            return -1;
    }
    return -1;
}

static int take_turns(struct exchange *exchange, timing *time_them, struct fact *gb_s)
{
    for (int turn = 0; turn < 2; turn++) {
        exchange->seed++;
        bool sends = exchange->order->leads == (turn == 0);
        if ((sends ? send_windows(exchange, time_them, gb_s) : receive_windows(exchange)) < 0)
            return -1;
    }
    return 0;
}

static int send_to_self(struct exchange *exchange)
{
    static const size_t sizes[] = {PING_BYTES, EXCHANGE_MESSAGE_BYTES};
    for (size_t i = 0; i < COUNT_OF(sizes); i++, exchange->seed++) {
        if (fill_source(exchange, sizes[i]) < 0 || poison_inbox(exchange, sizes[i]) < 0)
            return -1;
        wire_receive(exchange->wire, exchange->buffer + INBOX, sizes[i]);
        if (send_now(exchange, exchange->buffer, sizes[i]) < 0 ||
            verify_inbox(exchange, 1, sizes[i]) < 0)
            return -1;
    }
    return 0;
}

static int transfer(struct exchange *exchange)
{
    struct node_path *path = &exchange->answer->path;
    if (exchange->order->kind == EXCHANGE_WITH_SELF)
        return send_to_self(exchange);
    if (exchange->order->kind == EXCHANGE_GREETING)
        return take_turns(exchange, time_one, &(struct fact){0});
    if (measure_latency(exchange, &path->latency_us) < 0)
        return -1;
    return take_turns(exchange, exchange->order->mean_of ? time_mean : time_best, &path->gb_s);
}

/* The pages are new, so they come from the NUMA node on which we now run. */
static char *map_host_memory(void)
{
    char *host =
        mmap(NULL, EXCHANGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (host == MAP_FAILED) {
        complain("out of host memory");
        _exit(STATUS_INCOMPLETE);
    }
    madvise(host, EXCHANGE_BYTES, MADV_HUGEPAGE);
    return host;
}

void exchange_run(void *exchange_worker, const void *exchange_order, void *exchange_answer)
{
    struct exchange_worker *worker = exchange_worker;
    const struct exchange_order *order = exchange_order;
    struct exchange_answer *answer = exchange_answer;
    worker->cancelled = false;
    /* A launcher may have pinned this rank to a core that others share. */
    struct bitset launched_on = affinity_current();
    if (!order->on_device)
        affinity_widen();
    affinity_move_to(order->cpus);

    char *host = map_host_memory();
    struct exchange exchange = {.worker = worker,
                                .order = order,
                                .answer = answer,
                                .result = &answer->path.result,
                                .wire = wire_open(order->rank, order->number),
                                .host = host,
                                .buffer = order->on_device ? worker->device_memory : host,
                                .seed = (uint64_t)order->number * 4};
    exchange.result->outcome = OUTCOME_PASSED;
    answer->completed = transfer(&exchange) == 0;
    call_fail_result(exchange.result);
    wire_close(exchange.wire);
    if (!exchange.abandoned)
        munmap(host, EXCHANGE_BYTES);
    affinity_set(&launched_on);
}

void exchange_cancel(void *exchange_worker, const void *cancellation, void *unused)
{
    (void)cancellation, (void)unused;
    ((struct exchange_worker *)exchange_worker)->cancelled = true;
}

void exchange_open_device(void *exchange_worker, const void *device_order, void *answer)
{
    struct exchange_worker *worker = exchange_worker;
    const struct device_order *order = device_order;
    struct result *result = answer;
    int device;
    struct device_context *context;
    device_address memory = 0;
    if (gpu_ops.start() == 0 && gpu_ops.find_device(order->uuid, &device) == 0 &&
        gpu_ops.open_context(device, &context) == 0 &&
        buffer_allocate(&memory, EXCHANGE_BYTES) == 0)
        result->outcome = OUTCOME_PASSED;
    call_fail_result(result);
    worker->device_memory = (char *)memory; /* NOLINT(performance-no-int-to-ptr): for MPI */
}
