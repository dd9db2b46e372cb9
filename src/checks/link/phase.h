/*
 * A test that spans nodes. The first node that is still there chairs it: it sends orders to the
 * leaders of the others and hears their answers. Nobody waits for a node that is absent.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/alloc.h"

/* In the order of the schedule: that tells a node that is ahead from one that is behind. */
enum stage {
    STAGE_NETWORK,
    STAGE_NCCL,
    STAGE_BURN, /* the only one that repeats */
    STAGE_AFTER_BURN,
    STAGE_NIC,
    STAGE_SAVED,
    STAGE_MPI_GPU,
};

struct member {
    int node;
    json_t *card;
    json_t *order;  /* set by the chair; NULL to leave the member out of a round */
    json_t *answer; /* to the latest order; NULL if there was none, or the node is absent */
};

struct meeting {
    enum stage stage;
    void (*chair)(struct meeting *meeting);                         /* on the chair's node */
    json_t *(*serve)(struct meeting *meeting, const json_t *order); /* on every member's */
    void *context;
    LIST(struct member) members; /* known to the chair */
};

/*
 * Returns when the meeting is over. Takes `card`, which is what the chair should know of this node.
 * With NULL the node is no member, but it must still come, as it may have to chair.
 */
void meeting_attend(struct meeting *meeting, json_t *card);

/* For the chair: sends and takes the members' orders, and waits for their answers. */
void meeting_round(struct meeting *meeting);

/* The same, with one order, which it takes, for all members. */
void meeting_ask_all(struct meeting *meeting, json_t *order);
