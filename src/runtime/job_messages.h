/* What a rank and its MPI worker tell each other. */
#pragma once

#include "runtime/message.h"

#define MPI_WORKER_PROGRAM "mgpu-bench-mpi"

/* The worker's first message. It needs no MPI_Init. */
struct mpi_library {
    char *name;
    char *srun_plug_in; /* the --mpi that srun needs to start it */
    bool can_start;     /* false where MPI_Init could only abort */
};

/* What one rank may have against the run. Every rank learns the gravest. */
enum objection {
    OBJECTION_NONE,
    OBJECTION_CANNOT_SAVE,
    OBJECTION_BAD_INPUT,
};

struct join_order {
    char *host;
    int local_rank; /* or -1, if MPI is to say which ranks share a node */
    enum objection objection;
};

struct job_node {
    int rank; /* the one that speaks for it */
    char *host;
};

/* The answer to that. */
struct job_layout {
    int rank, size;
    int node;                    /* ours, as an index into `nodes` */
    LIST(struct job_node) nodes; /* in the order of their leaders' ranks */
    int local_rank, local_size;  /* these two and the key as MPI sees the node */
    char *node_key;
    char *id; /* of this job alone */
    enum objection objection;
    struct fact takes_device_buffers; /* unsupported if the library cannot be asked */
};

/* To the worker, for the rank of that number; from it, with the sender's number. */
struct job_message {
    int rank;
    int node; /* the sender's */
    json_t *message;
};

/* Either of these ends the worker. */
struct leave_order {
    bool drain; /* all leaders first receive whatever is still on its way to them */
};

struct abort_order {
    int status; /* for the whole job */
};

extern const struct schema mpi_library_schema, join_order_schema, job_layout_schema,
    job_message_schema, leave_order_schema, abort_order_schema;
