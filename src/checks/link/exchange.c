#include "checks/link/exchange.h"

#include <math.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/status.h"
#include "checks/gpu/buffer.h"
#include "checks/link/note.h"
#include "runtime/call.h"
#include "runtime/event_loop.h"
#include "runtime/mpi/wire.h"

enum {
    INBOX = EXCHANGE_MESSAGE_BYTES, /* its offset */
    PING_BYTES = 16,
    WARM_PINGS = 8,
    PINGS = 32,
    MOST_WINDOWS = 24,
    POISON = 0xa5,
};
/* Windows are sent until the best has been matched this closely, or this much time is spent. */
static const double AGREEMENT = 0.005, ENOUGH_SECONDS = 0.5;
/* A timed wait spins. It soon lets others have the core, and now and then minds the team. */
static const double YIELD_AFTER = 20e-6, TEAM_POLL_GAP = 0.05;

struct session {
    struct exchange *exchange;
    struct result *result;
    char *host;   /* with device memory, the host's copy of it; NULL once MPI may keep it */
    char *buffer; /* what MPI is given */
    uint64_t seed;
};

/* Static, as MPI may write to them after an exchange has been abandoned. */
static int announced_messages;
static char token;

static int abandon(struct session *session)
{
    wire_abandon();
    session->host = NULL;
    return -1;
}

static int fail(struct session *session, struct failure failure)
{
    result_fail(session->result, failure);
    return abandon(session);
}

static int finish_transfers(struct session *session)
{
    const struct exchange *exchange = session->exchange;
    double began = clock_attentive(), polled_at = began;
    while (!wire_idle()) {
        double now = clock_attentive();
        /* A mean would count the time that it gave away. */
        if (now - began > YIELD_AFTER && !exchange->mean_of)
            sched_yield();
        if (now - polled_at < TEAM_POLL_GAP)
            continue;
        polled_at = now;
        team_poll();
        if (team_node_absent(exchange->node)) {
            result_combine(session->result,
                           &(struct result){.outcome = OUTCOME_NOT_RUN,
                                            .reason = "the partner stopped answering"});
            return abandon(session);
        }
        if (now - began > exchange->deadline)
            return fail(session, note_hang("an MPI transfer", exchange->deadline));
    }
    struct failure failure = wire_failure();
    return failure.kind == FAILURE_NONE ? 0 : fail(session, failure);
}

static int send_now(struct session *session, const void *bytes, size_t count)
{
    wire_send(bytes, count);
    return finish_transfers(session);
}

static int receive_now(struct session *session, void *bytes, size_t count)
{
    wire_receive(bytes, count);
    return finish_transfers(session);
}

static int upload(const struct session *session, size_t offset, size_t bytes)
{
    const struct device_memory *device = session->exchange->device;
    return device ? device->upload(device->base + offset, session->host + offset, bytes) : 0;
}

static int fill_source(const struct session *session, size_t bytes)
{
    pattern_fill_host(session->host, bytes, session->seed);
    return upload(session, 0, bytes);
}

static int poison_inbox(const struct session *session, size_t bytes)
{
    memset(session->host + INBOX, POISON, bytes);
    return upload(session, INBOX, bytes);
}

static int verify_inbox(const struct session *session, int messages, size_t bytes)
{
    const struct device_memory *device = session->exchange->device;
    if (device &&
        device->download(session->host + INBOX, device->base + INBOX, messages * bytes) < 0)
        return -1;
    for (int i = 0; i < messages; i++)
        pattern_verify_host(session->host + INBOX + i * bytes, bytes, session->seed, "received",
                            session->result);
    return 0;
}

static int ping_once(struct session *session, size_t offset)
{
    bool leads = session->exchange->leads;
    wire_receive(session->buffer + INBOX + offset, PING_BYTES);
    if (!leads && finish_transfers(session) < 0)
        return -1;
    return send_now(session, session->buffer + offset, PING_BYTES);
}

static int measure_latency(struct session *session, struct fact *latency_us)
{
    size_t bytes = (size_t)(WARM_PINGS + PINGS) * PING_BYTES;
    if (fill_source(session, bytes) < 0 || poison_inbox(session, bytes) < 0)
        return -1;
    double began = 0;
    for (size_t i = 0; i < WARM_PINGS + PINGS; i++) {
        if (i == WARM_PINGS)
            began = wire_clock();
        if (ping_once(session, i * PING_BYTES) < 0)
            return -1;
    }
    *latency_us = fact_of((wire_clock() - began) / (2 * PINGS) * 1e6);
    return verify_inbox(session, 1, bytes);
}

/* The time runs from when the partner is ready until it has confirmed the last byte. */
static int send_window(struct session *session, int messages, double *seconds)
{
    announced_messages = messages;
    if (send_now(session, &announced_messages, sizeof announced_messages) < 0 ||
        receive_now(session, &token, 1) < 0)
        return -1;
    double began = wire_clock();
    for (int i = 0; i < messages; i++)
        wire_send(session->buffer, EXCHANGE_MESSAGE_BYTES);
    if (receive_now(session, &token, 1) < 0)
        return -1;
    *seconds = wire_clock() - began;
    session->exchange->sent_bytes += (double)messages * EXCHANGE_MESSAGE_BYTES;
    return 0;
}

/*
 * A wire needs several messages in flight to stay full. A CPU that copies them does better with
 * one, which stays in its cache. Each size is repeated, as its first use is cold.
 */
static int choose_window(struct session *session, int *messages, double *best, double *spent)
{
    static const int sizes[] = {1, EXCHANGE_WINDOW, EXCHANGE_WINDOW, 1, 1, 1};
    for (size_t i = 0; i < COUNT_OF(sizes) && (i < 2 || *spent < ENOUGH_SECONDS); i++) {
        double seconds;
        if (send_window(session, sizes[i], &seconds) < 0)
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
static int time_best(struct session *session, double *best)
{
    int messages = 1;
    double spent = 0, seconds;
    *best = INFINITY;
    if (choose_window(session, &messages, best, &spent) < 0)
        return -1;
    bool settled = false;
    for (int i = 0; i < MOST_WINDOWS && !settled && spent < ENOUGH_SECONDS; i++) {
        if (send_window(session, messages, &seconds) < 0)
            return -1;
        settled = fabs(seconds / messages - *best) < AGREEMENT * *best;
        *best = fmin(*best, seconds / messages);
        spent += seconds;
    }
    return 0;
}

static int time_mean(struct session *session, double *mean)
{
    int messages = 1, sent = 0;
    double total = 0, seconds;
    if (choose_window(session, &messages, &(double){INFINITY}, &(double){0}) < 0)
        return -1;
    for (; sent < session->exchange->mean_of; sent += messages) {
        if (send_window(session, messages, &seconds) < 0)
            return -1;
        total += seconds;
    }
    *mean = total / sent;
    return 0;
}

static int time_one(struct session *session, double *seconds)
{
    return send_window(session, 1, seconds);
}

typedef int timing(struct session *session, double *seconds);

static int send_windows(struct session *session, timing *time_them, struct fact *gb_s)
{
    double seconds;
    if (fill_source(session, EXCHANGE_MESSAGE_BYTES) < 0 || time_them(session, &seconds) < 0)
        return -1;
    if (seconds > 0)
        *gb_s = fact_of(EXCHANGE_MESSAGE_BYTES / seconds / 1e9);
    announced_messages = 0;
    return send_now(session, &announced_messages, sizeof announced_messages);
}

static int receive_windows(struct session *session)
{
    while (receive_now(session, &announced_messages, sizeof announced_messages) == 0) {
        int messages = announced_messages;
        if (messages < 1 || messages > EXCHANGE_WINDOW)
            return 0;
        if (poison_inbox(session, (size_t)messages * EXCHANGE_MESSAGE_BYTES) < 0)
            return -1;
        for (size_t i = 0; i < (size_t)messages; i++)
            wire_receive(session->buffer + INBOX + i * EXCHANGE_MESSAGE_BYTES,
                         EXCHANGE_MESSAGE_BYTES);
        /* One token says "ready". The next, after the wait for all of them, says "all here". */
        wire_send(&token, 1);
        if (finish_transfers(session) < 0 || send_now(session, &token, 1) < 0 ||
            verify_inbox(session, messages, EXCHANGE_MESSAGE_BYTES) < 0)
            return -1;
    }
    return -1;
}

static int take_turns(struct session *session, timing *time_them, struct fact *gb_s)
{
    for (int turn = 0; turn < 2; turn++) {
        session->seed++;
        bool sends = session->exchange->leads == (turn == 0);
        if ((sends ? send_windows(session, time_them, gb_s) : receive_windows(session)) < 0)
            return -1;
    }
    return 0;
}

/* The pages are new, so they come from the NUMA node on which we now run. */
static struct session begin(struct exchange *exchange, struct result *result)
{
    char *host =
        mmap(NULL, EXCHANGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (host == MAP_FAILED) {
        complain("out of host memory");
        _exit(STATUS_INCOMPLETE);
    }
    madvise(host, EXCHANGE_BYTES, MADV_HUGEPAGE);
    wire_connect(exchange->rank, exchange->number);
    if (result->outcome < OUTCOME_PASSED)
        result->outcome = OUTCOME_PASSED;
    return (struct session){exchange, result, host,
                            exchange->device ? exchange->device->base : host,
                            (uint64_t)exchange->number * 4};
}

static void end(const struct session *session)
{
    struct failure failure = call_take_failure();
    if (failure.kind != FAILURE_NONE)
        result_fail(session->result, failure);
    if (session->host)
        munmap(session->host, EXCHANGE_BYTES);
}

int exchange_greet(struct exchange *exchange, struct result *result)
{
    struct session session = begin(exchange, result);
    int status = take_turns(&session, time_one, &(struct fact){0});
    end(&session);
    return status;
}

void exchange_run(struct exchange *exchange, struct node_path *path)
{
    struct session session = begin(exchange, &path->result);
    if (measure_latency(&session, &path->latency_us) == 0)
        take_turns(&session, exchange->mean_of ? time_mean : time_best, &path->gb_s);
    end(&session);
}

void exchange_with_self(struct exchange *exchange, struct result *result)
{
    static const size_t sizes[] = {PING_BYTES, EXCHANGE_MESSAGE_BYTES};
    struct session session = begin(exchange, result);
    for (size_t i = 0; i < COUNT_OF(sizes); i++, session.seed++) {
        if (fill_source(&session, sizes[i]) < 0 || poison_inbox(&session, sizes[i]) < 0)
            break;
        wire_receive(session.buffer + INBOX, sizes[i]);
        if (send_now(&session, session.buffer, sizes[i]) < 0 ||
            verify_inbox(&session, 1, sizes[i]) < 0)
            break;
    }
    end(&session);
}
