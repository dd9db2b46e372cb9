/* Verified, timed MPI traffic between two ranks, from host or device memory. */
#pragma once

#include "model/links.h"

enum {
    EXCHANGE_MESSAGE_BYTES = 4 << 20,
    EXCHANGE_WINDOW = 4, /* the most messages in flight */
    /* One message to send, then room to receive a window. */
    EXCHANGE_BYTES = (1 + EXCHANGE_WINDOW) * EXCHANGE_MESSAGE_BYTES,
};

/* EXCHANGE_BYTES of a GPU's memory. The copies give -1 after a failed call. */
struct device_memory {
    char *base;
    int (*upload)(void *device, const void *host, size_t bytes);
    int (*download)(void *host, const void *device, size_t bytes);
};

struct exchange {
    int rank, node; /* the partner's */
    int number;     /* the same at both ends */
    bool leads;     /* true at one end */
    double deadline;
    const struct device_memory *device; /* NULL for host memory */
    int mean_of;                        /* if set, the figure is the mean of this many messages */
    double sent_bytes;                  /* so far */
};

/* One message each way, untimed. Gives -1 if the two cannot go on. */
int exchange_greet(struct exchange *exchange, struct result *result);

/* Sets the path's figures and result. Wrong data is recorded by the end that received it. */
void exchange_run(struct exchange *exchange, struct node_path *path);

/* Sends only to this rank itself, which shows whether MPI can reach the memory at all. */
void exchange_with_self(struct exchange *exchange, struct result *result);
