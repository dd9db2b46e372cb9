/* The ranks of the job and messages between them. Without job_join() it is a job of one rank. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum {
    JOB_HOST_LIMIT = 256
};

struct job_node {
    int first_rank;
    int second_rank; /* or -1 */
    char host[JOB_HOST_LIMIT];
};

struct job {
    bool joined;
    int rank, size;
    int local_rank, local_size;
    int *local_ranks; /* the rank in the job of each local rank */
    int node, node_count;
    struct job_node *nodes;
};

const struct job *job_get(void);

/* MPI_Init and a few blocking collectives. The caller keeps a watchdog on it. */
void job_join(const char *host);

/* The highest of every rank's value. It blocks, so it belongs under the same watchdog. */
int job_highest(int value);

/*
 * Neither blocks. Messages from one rank arrive in order; both sides must keep receiving. One to a
 * rank of this node rings its doorbell.
 */
void job_send(int rank, const json_t *message);
json_t *job_receive(int *from);

/* Whether a message is half sent or received, which only further polls can change. */
bool job_in_transit(void);

/* MPI_Finalize, which needs every rank. */
void job_leave(void);

/* Ends every rank with this exit status. */
_Noreturn void job_abort(int status);
