/*
 * Gets what --profile and --baseline say of a node into that node's own record. Only rank 0 reads
 * them, since they may be large, on its node alone, or pipes. Each other node asks for its share.
 * Until a node has that, its record says so, and cannot pass.
 */
#pragma once

#include "analysis/saved/expectations.h"
#include "runtime/context.h"

struct node_expectations {
    struct expectations *all; /* loaded on rank 0 */
    struct node *own;
    bool gpus_known; /* for the caller to set: the share depends on them */
    bool asked, tried_files;
};

/* For a new record: notes which of the files it is still to be held to. */
void node_expectations_announce(const struct expectations *all, struct node *node);

/* For the leader's timer: asks and answers. True if our record has gained its share. */
bool node_expectations_exchange(struct node_expectations *state, struct run_context *context);

/* Lets the timer run until our record has its share, or never will. */
void node_expectations_await(struct node_expectations *state, struct run_context *context);

/* Without rank 0: loads the files here if a node of the record lacks its share. Tries once. */
bool node_expectations_read_files(struct node_expectations *state, struct run_context *context,
                                  const struct record *record);
