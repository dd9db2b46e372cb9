/* The records of the job's other nodes, on the node that gathers them. */
#pragma once

#include "model/record.h"
#include "runtime/context.h"

/* A node's record as it stands. Each replaces the one before. */
struct node_update {
    json_t *record; /* a struct node */
    bool final;     /* no other will follow */
    bool unsaved;   /* the node could not write it to the spool */
};

extern const struct schema node_update_schema;

/* All zeros is a new one. */
struct collector {
    struct record all; /* by node index */
    bool *is_final;    /* likewise */
    bool unsaved;      /* some node could not write its final record */
    bool changed;      /* for the caller to reset */
};

/* Takes the updates that are in the inbox. */
void collector_receive(struct collector *collector, struct run_context *context);

/* Whether no node that still answers owes its final record. */
bool collector_complete(struct collector *collector, const struct run_context *context);

/* The whole job as far as it is known, with a copy of `own` in its place. */
struct record *collector_assemble(struct collector *collector, const struct run_context *context,
                                  const struct node *own);

/* Whether a node or a rank in that record is silent. */
bool collector_found_silence(const struct collector *collector);
