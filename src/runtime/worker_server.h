/* A worker's own side of its channel: it takes orders from its rank, and answers them. */
#pragma once

#include "runtime/call.h"
#include "runtime/channel.h"
#include "runtime/message.h"

struct worker_server {
    struct channel channel;
    struct heartbeat *heartbeat;
    const struct message_handler *handlers;
    size_t handler_count;
};

/* Whether a rank has started this process as its worker. */
bool worker_server_wanted(int argc, char **argv);

/* Ends the process if it was not. */
struct worker_server worker_server_open(int argc, char **argv,
                                        const struct message_handler *handlers,
                                        size_t handler_count);

/*
 * Handles one message, and waits up to `seconds` for it. False if none came. Ends the process once
 * the rank has hung up.
 */
bool worker_server_serve(struct worker_server *server, double seconds);

/* Takes `message`, and waits until the socket has taken all of it. */
void worker_server_send(struct worker_server *server, json_t *message);
