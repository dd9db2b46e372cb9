#include "runtime/channel.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READ_BYTES = 16 << 10
};

/* Gives the place for that many more bytes at the end. */
static char *reserve(struct byte_queue *queue, size_t count)
{
    size_t held = queue->end - queue->begin;
    if (!held)
        queue->begin = queue->end = 0;
    if (queue->end + count > queue->capacity) {
        struct byte_queue larger = {.end = held, .capacity = 2 * held + count};
        larger.bytes = xcalloc(larger.capacity, 1);
        if (held)
            memcpy(larger.bytes, queue->bytes + queue->begin, held);
        free(queue->bytes);
        *queue = larger;
    }
    return queue->bytes + queue->end;
}

static int append(const char *bytes, size_t count, void *target)
{
    struct byte_queue *queue = target;
    memcpy(reserve(queue, count), bytes, count);
    queue->end += count;
    return 0;
}

struct channel channel_open(int fd)
{
    return (struct channel){.fd = fd, .open = true};
}

void channel_close(struct channel *channel)
{
    if (channel->open)
        close(channel->fd);
    free(channel->in.bytes);
    free(channel->out.bytes);
    *channel = (struct channel){0};
}

bool channel_live(const struct channel *channel)
{
    return channel->open && !channel->ended;
}

bool channel_flush(struct channel *channel)
{
    struct byte_queue *out = &channel->out;
    while (out->begin < out->end) {
        ssize_t count = send(channel->fd, out->bytes + out->begin, out->end - out->begin,
                             MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count < 0 && errno == EAGAIN)
            return false;
        out->begin = count < 0 ? out->end : out->begin + count;
    }
    return true;
}

void channel_send(struct channel *channel, json_t *message)
{
    if (channel_live(channel)) {
        json_dump_callback(message, append, &channel->out, JSON_COMPACT);
        append("\n", 1, &channel->out);
        channel_flush(channel);
    }
    json_decref(message);
}

/* Reads no further than the first whole line, so a sender cannot fill our memory. */
static const char *find_line_end(struct channel *channel)
{
    struct byte_queue *in = &channel->in;
    size_t fresh = in->end - in->begin;
    for (;;) {
        const char *newline = fresh ? memchr(in->bytes + in->end - fresh, '\n', fresh) : NULL;
        if (newline)
            return newline;
        ssize_t count = recv(channel->fd, reserve(in, READ_BYTES), READ_BYTES, MSG_DONTWAIT);
        if (count <= 0) {
            channel->ended = count == 0 || errno != EAGAIN;
            return NULL;
        }
        in->end += fresh = count;
    }
}

json_t *channel_receive(struct channel *channel)
{
    channel_flush(channel);
    const char *newline = channel_live(channel) ? find_line_end(channel) : NULL;
    if (!newline)
        return NULL;
    const char *line = channel->in.bytes + channel->in.begin;
    json_t *message = json_loadb(line, newline - line, 0, NULL);
    channel->in.begin += newline + 1 - line;
    return message ? message : json_null();
}

void channel_watch(const struct channel *channel, poll_list *fds)
{
    bool unsent = channel->out.begin < channel->out.end;
    if (channel_live(channel))
        *LIST_ADD(*fds) = (struct pollfd){channel->fd, unsent ? POLLIN | POLLOUT : POLLIN, 0};
}

void poll_list_sleep(poll_list *fds, double seconds)
{
    double whole, part = modf(fmax(seconds, 0), &whole);
    ppoll(fds->at, fds->count,
          isinf(seconds) ? NULL : &(struct timespec){(time_t)whole, (long)(part * 1e9)}, NULL);
    free(fds->at);
    *fds = (poll_list){0};
}
