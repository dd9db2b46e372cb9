#include "links/exchange.h"

#include <math.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "checks/buffer.h"
#include "mpi/wire.h"
#include "run/team.h"
#include "util/clock.h"
#include "worker/call.h"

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
/* A timed wait spins. After a moment it lets others have the core; now and then it minds the team.
 */
static const double YIELD_AFTER = 20e-6, TEAM_POLL_GAP = 0.05;

struct session {
    struct exchange *exchange;
    struct result *result;
    char *buffer; /* what MPI is given */
    uint64_t seed;
};

/* With device memory, the host's copy of it. */
static char *host;
/* Static, as MPI may write to them after an exchange has been abandoned. */
static int announced_messages;
static char token;

static int give_up(struct session *session)
{
    const struct exchange *exchange = session->exchange;
    wire_abandon();
    host = NULL;
    if (team_node_absent(exchange->node))
        result_combine(session->result,
                       &(struct result){.outcome = OUTCOME_NOT_RUN,
                                        .reason = "the partner stopped answering"});
    else
        result_fail(session->result, (struct failure){.kind = FAILURE_HANG,
                                                      .call = xstrdup("an MPI transfer"),
                                                      .detail = xasprintf("its deadline was %g s",
                                                                          exchange->deadline)});
    return -1;
}

static int finish_transfers(struct session *session)
{
    const struct exchange *exchange = session->exchange;
    double began = clock_attentive(), polled_at = began;
    while (!wire_idle()) {
        double now = clock_attentive();
        if (now - began > YIELD_AFTER)
            sched_yield();
        if (now - polled_at < TEAM_POLL_GAP)
            continue;
        polled_at = now;
        team_poll();
        if (team_node_absent(exchange->node) || now - began > exchange->deadline)
            return give_up(session);
    }
    return 0;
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
    return device ? device->upload(device->base + offset, host + offset, bytes) : 0;
}

static int fill_source(const struct session *session, size_t bytes)
{
    pattern_fill_host(host, bytes, session->seed);
    return upload(session, 0, bytes);
}

static int poison_inbox(const struct session *session, size_t bytes)
{
    memset(host + INBOX, POISON, bytes);
    return upload(session, INBOX, bytes);
}

static int verify_inbox(const struct session *session, int messages, size_t bytes)
{
    const struct device_memory *device = session->exchange->device;
    if (device && device->download(host + INBOX, device->base + INBOX, messages * bytes) < 0)
        return -1;
    for (int i = 0; i < messages; i++)
        pattern_verify_host(host + INBOX + i * bytes, bytes, session->seed, "received",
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
    session->seed++;
    announced_messages = messages;
    if (send_now(session, &announced_messages, sizeof announced_messages) < 0 ||
        fill_source(session, EXCHANGE_MESSAGE_BYTES) < 0 || receive_now(session, &token, 1) < 0)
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

static int send_windows(struct session *session, struct fact *gb_s)
{
    double best = INFINITY, spent = 0, seconds;
    /* The first message opens the connection and registers the memory. */
    if (send_window(session, 1, &seconds) < 0)
        return -1;
    bool settled = false;
    for (int i = 0; i < MOST_WINDOWS && !settled && spent < ENOUGH_SECONDS; i++) {
        if (send_window(session, EXCHANGE_WINDOW, &seconds) < 0)
            return -1;
        settled = fabs(seconds - best) < AGREEMENT * seconds;
        best = fmin(best, seconds);
        spent += seconds;
    }
    if (best > 0)
        *gb_s = fact_of((double)EXCHANGE_WINDOW * EXCHANGE_MESSAGE_BYTES / best / 1e9);
    announced_messages = 0;
    return send_now(session, &announced_messages, sizeof announced_messages);
}

static int receive_windows(struct session *session)
{
    while (receive_now(session, &announced_messages, sizeof announced_messages) == 0) {
        int messages = announced_messages;
        if (messages < 1 || messages > EXCHANGE_WINDOW)
            return 0;
        session->seed++;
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

static struct session begin(struct exchange *exchange, struct result *result)
{
    if (!host) {
        enum {
            PAGE = 4096
        };
        char *block = xcalloc(EXCHANGE_BYTES + PAGE, 1);
        host = block + (PAGE - (uintptr_t)block % PAGE) % PAGE;
    }
    wire_connect(exchange->rank, exchange->number);
    if (result->outcome < OUTCOME_PASSED)
        result->outcome = OUTCOME_PASSED;
    return (struct session){exchange, result, exchange->device ? exchange->device->base : host,
                            (uint64_t)exchange->number * 4 * MOST_WINDOWS};
}

static void end(const struct session *session)
{
    struct failure failure = call_take_failure();
    if (failure.kind != FAILURE_NONE)
        result_fail(session->result, failure);
}

void exchange_run(struct exchange *exchange, struct node_path *path)
{
    struct session session = begin(exchange, &path->result);
    int status = measure_latency(&session, &path->latency_us);
    for (int turn = 0; turn < 2 && status == 0; turn++)
        status = exchange->leads == (turn == 0) ? send_windows(&session, &path->gb_s)
                                                : receive_windows(&session);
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
