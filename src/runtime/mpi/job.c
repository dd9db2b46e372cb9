#include "runtime/mpi/job.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "runtime/mpi/doorbell.h"

/* Other traffic on MPI_COMM_WORLD must use other tags. */
enum {
    MESSAGE_TAG = 0
};

struct transfer {
    MPI_Request request;
    char *bytes;
    int length;
    int peer;
    bool complete;
};
typedef LIST(struct transfer) transfer_list;

static struct job job = {.size = 1,
                         .local_size = 1,
                         .local_ranks = (int[]){0},
                         .node_count = 1,
                         .nodes = (struct job_node[1]){{0}}};
static transfer_list sends, receives;
/* Of messages; they may wrap around. */
static unsigned *sent_counts, received_count;
static uint64_t *doorbells; /* of each local rank */

const struct job *job_get(void)
{
    return &job;
}

static void learn_nodes(struct job *joined, MPI_Comm node, const char *host)
{
    MPI_Comm firsts;
    MPI_Comm_split(MPI_COMM_WORLD, joined->local_rank ? MPI_UNDEFINED : 0, joined->rank, &firsts);
    if (joined->local_rank == 0) {
        MPI_Comm_rank(firsts, &joined->node);
        MPI_Comm_size(firsts, &joined->node_count);
    }
    int place[] = {joined->node, joined->node_count};
    MPI_Bcast(place, COUNT_OF(place), MPI_INT, 0, node);
    joined->node = place[0];
    joined->node_count = place[1];

    struct job_node mine = {.first_rank = joined->rank,
                            .second_rank = joined->local_size > 1 ? joined->local_ranks[1] : -1};
    snprintf(mine.host, sizeof mine.host, "%s", host);
    joined->nodes = xcalloc(joined->node_count, sizeof mine);
    if (joined->local_rank == 0) {
        MPI_Allgather(&mine, sizeof mine, MPI_BYTE, joined->nodes, sizeof mine, MPI_BYTE, firsts);
        MPI_Comm_free(&firsts);
    }
    MPI_Bcast(joined->nodes, joined->node_count * (int)sizeof mine, MPI_BYTE, 0, node);
}

void job_join(const char *host)
{
    /* Funnelled: the watchdog is a thread, but makes no MPI call. */
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0});
    /* It may read `job` at any time, so that changes only at the end. */
    struct job joined = {.joined = true};
    MPI_Comm_rank(MPI_COMM_WORLD, &joined.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &joined.size);

    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, joined.rank, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &joined.local_rank);
    MPI_Comm_size(node, &joined.local_size);
    joined.local_ranks = xcalloc(joined.local_size, sizeof *joined.local_ranks);
    MPI_Allgather(&joined.rank, 1, MPI_INT, joined.local_ranks, 1, MPI_INT, node);
    doorbells = xcalloc(joined.local_size, sizeof *doorbells);
    MPI_Allgather(&(uint64_t){doorbell_open()}, 1, MPI_UINT64_T, doorbells, 1, MPI_UINT64_T, node);
    learn_nodes(&joined, node, host);
    MPI_Comm_free(&node);
    sent_counts = xcalloc(joined.size, sizeof *sent_counts);
    job = joined;
}

int job_highest(int value)
{
    if (job.size > 1)
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    return value;
}

void job_send(int rank, const json_t *message)
{
    struct transfer *send = LIST_ADD(sends);
    sent_counts[rank]++;
    send->bytes = json_dumps(message, JSON_COMPACT);
    MPI_Isend(send->bytes, (int)strlen(send->bytes), MPI_BYTE, rank, MESSAGE_TAG, MPI_COMM_WORLD,
              &send->request);
    for (int i = 0; i < job.local_size; i++)
        if (job.local_ranks[i] == rank)
            doorbell_ring(doorbells[i]);
}

static bool is_complete(struct transfer *transfer)
{
    int done = transfer->complete;
    if (!done)
        MPI_Test(&transfer->request, &done, MPI_STATUS_IGNORE);
    return transfer->complete = done;
}

static void finish_sends(void)
{
    size_t kept = 0;
    LIST_EACH(struct transfer, send, sends) {
        if (is_complete(send))
            free(send->bytes);
        else
            sends.at[kept++] = *send;
    }
    sends.count = kept;
}

bool job_in_transit(void)
{
    return sends.count || receives.count;
}

/* Receives never block either: a sender can freeze in the middle of a long message. */
static void start_receives(void)
{
    for (;;) {
        int found;
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, MESSAGE_TAG, MPI_COMM_WORLD, &found, &status);
        if (!found)
            return;
        struct transfer *receive = LIST_ADD(receives);
        MPI_Get_count(&status, MPI_BYTE, &receive->length);
        receive->peer = status.MPI_SOURCE;
        receive->bytes = xcalloc(receive->length, 1);
        MPI_Irecv(receive->bytes, receive->length, MPI_BYTE, receive->peer, MESSAGE_TAG,
                  MPI_COMM_WORLD, &receive->request);
    }
}

static bool first_from_its_peer(const struct transfer *receive)
{
    for (const struct transfer *earlier = receives.at; earlier < receive; earlier++)
        if (earlier->peer == receive->peer)
            return false;
    return true;
}

json_t *job_receive(int *from)
{
    if (job.size == 1)
        return NULL;
    finish_sends();
    start_receives();
    LIST_EACH(struct transfer, receive, receives) {
        if (!is_complete(receive) || !first_from_its_peer(receive))
            continue;
        json_t *message = json_loadb(receive->bytes, receive->length, 0, NULL);
        received_count++;
        *from = receive->peer;
        free(receive->bytes);
        receives.count--;
        memmove(receive, receive + 1, (receives.at + receives.count - receive) * sizeof *receive);
        return message;
    }
    return NULL;
}

/* Late heartbeats and the like. MPI_Finalize may fail over a message that nobody has received. */
static void receive_the_rest(void)
{
    unsigned due;
    MPI_Reduce_scatter_block(sent_counts, &due, 1, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
    while (received_count != due || job_in_transit())
        json_decref(job_receive(&(int){0}));
}

void job_leave(void)
{
    if (!job.joined)
        return;
    receive_the_rest();
    MPI_Finalize();
}

_Noreturn void job_abort(int status)
{
    /* Open MPI 5's abort overtakes, and garbles, output that is still being forwarded. */
    static const double forwarding_seconds = 0.5;
    if (job.size > 1) {
        clock_sleep(forwarding_seconds);
        MPI_Abort(MPI_COMM_WORLD, status);
    }
    _exit(status);
}
