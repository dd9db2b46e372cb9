/* What a rank and its worker agree on. They exchange one line of JSON for each order and answer. */
#pragma once

#define WORKER_ARGUMENT "--internal-worker"

enum {
    WORKER_SOCKET_FD = 3,
    WORKER_HEARTBEAT_FD = 4,
};
