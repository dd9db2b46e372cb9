/* Messages over a stream socket, one line each. Nothing here blocks. */
#pragma once

#include <jansson.h>
#include <poll.h>
#include <stdbool.h>

#include "base/alloc.h"

struct byte_queue {
    char *bytes;
    size_t begin, end, capacity;
};

/* All zeros is a closed one. */
struct channel {
    int fd;
    bool open;  /* `fd` is ours */
    bool ended; /* the other end has closed, and all that it sent has been read */
    struct byte_queue in, out;
};

typedef LIST(struct pollfd) poll_list;

/* Takes the socket. */
struct channel channel_open(int fd);
void channel_close(struct channel *channel);

/* Whether more may come. */
bool channel_live(const struct channel *channel);

/* Takes `message`. What the socket has no room for is queued, and sent by later calls. */
void channel_send(struct channel *channel, json_t *message);

/* Sends what it can of the queue. True once that is empty, or nobody is left to read it. */
bool channel_flush(struct channel *channel);

/* Flushes, and gives the next message or NULL. A line that is not JSON comes as a JSON null. */
json_t *channel_receive(struct channel *channel);

/* Adds what to sleep on until channel_receive() has work. Call that first, until it gives NULL. */
void channel_watch(const struct channel *channel, poll_list *fds);

/* Sleeps until one of them is ready, a signal comes or the time is over. Frees the list. */
void poll_list_sleep(poll_list *fds, double seconds);
