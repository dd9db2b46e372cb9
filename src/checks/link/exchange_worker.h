/* The MPI worker's side of exchange.h. */
#pragma once

#include "checks/link/exchange.h"
#include "runtime/mpi/world.h"

/* It lasts as long as the process: MPI may go on using its memory after an exchange is given up. */
struct exchange_worker {
    struct mpi_world *world;
    char *device_memory;
    bool cancelled; /* the exchange under way */
    int announced_messages;
    char token;
};

/* The handlers of struct device_order, exchange_order and exchange_cancellation. */
void exchange_open_device(void *exchange_worker, const void *order, void *answer);
void exchange_run(void *exchange_worker, const void *order, void *answer);
void exchange_cancel(void *exchange_worker, const void *cancellation, void *unused);
