/*
 * The peer check's part in a GPU's worker. Each worker has one block, which its partner of the
 * round maps through CUDA IPC. It holds a source, a place for the warm-up copies, and an inbox with
 * a place for each timed copy, so that all of them are verified.
 */
#pragma once

#include "checks/check.h"

enum peer_step {
    PEER_OPEN,
    PEER_ATTACH,  /* maps the partner's block */
    PEER_PREPARE, /* fills the source from the seed, and poisons the inbox */
    PEER_COPY,
    PEER_VERIFY,    /* checks the inbox against the seed */
    PEER_STAGE_OUT, /* copies the source to host memory, and checks it there */
    PEER_STAGE_IN,  /* copies from host memory to the inbox, and checks that */
    PEER_DETACH,
    PEER_CLOSE,
};

enum peer_mode {
    PEER_SMALL,
    PEER_ONE_WAY,
    PEER_BOTH_WAYS, /* the copier also reads the partner's source into its own inbox */
};

struct peer_block {
    char *handle;
    int room; /* the size of each place */
};

struct peer_order {
    enum peer_step step;
    enum peer_mode mode;
    int bytes; /* of one place, as far as it is used */
    int seed;
    struct peer_block partner;
};

struct peer_answer {
    bool done;            /* the GPU got through the step */
    struct result result; /* wrong data or a refusal, which is the path's and not the GPU's */
    struct peer_block block;
    double seconds; /* for each place that was filled */
};

extern const struct schema peer_order_schema, peer_answer_schema;

enum {
    PEER_SMALL_COPIES = 32,
    PEER_SMALL_BYTES = 16,
};

int peer_copy_run(struct check_context *context);
