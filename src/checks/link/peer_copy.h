/*
 * The peer check's part in a GPU's worker. Each worker has one block, a source and then an inbox,
 * which its partner of the round maps through CUDA IPC.
 */
#pragma once

#include "checks/check.h"

/* The order's "step". Wrong data goes into the answer's result: it is the path's, not the GPU's. */
enum peer_step {
    PEER_OPEN,    /* gives "handle" and "room", the size of each half */
    PEER_ATTACH,  /* takes the partner's answer to that as "block" */
    PEER_PREPARE, /* fills the source from "seed", and poisons the inbox */
    PEER_COPY,    /* gives "seconds" */
    PEER_VERIFY,  /* checks the inbox against "seed" */
    PEER_STAGE,   /* copies through host memory: out if "sends", else in */
    PEER_DETACH,
    PEER_CLOSE,
};

/* The order's "mode". */
enum peer_mode {
    PEER_SMALL,
    PEER_ONE_WAY,
    PEER_BOTH_WAYS, /* the copier also reads the partner's source into its own inbox */
};

enum {
    PEER_SMALL_COPIES = 32,
    PEER_SMALL_BYTES = 16,
};

int peer_copy_run(struct check_context *context, const json_t *order, json_t *answer);
