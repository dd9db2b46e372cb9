#include "runtime/mpi/world.h"

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/status.h"
#include "runtime/mpi/crash_hold.h"
#include "runtime/mpi/library.h"

enum {
    MESSAGE_TAG = 0, /* wire.c has the others */
    KEY_LIMIT = 64,
};

/* A nap is a small share of the wait so far. Only the leaders of several nodes expect messages. */
static const double NAP_SHARE = 1.0 / 8, SHORTEST_NAP = 100e-6, LONGEST_NAP = 5e-3, IDLE_NAP = 0.1;

/* Makes a call under the rank's deadline. */
#define MPI(world, function, ...) \
    (call_begin(#function), require(world, #function, function(__VA_ARGS__)))

struct transfer {
    MPI_Request request;
    char *bytes;
    int length;
    int peer;
    bool complete;
};

struct node_entry {
    int rank;
    double joined_at;
    char host[HOSTLIST_NAME_LIMIT + 1];
};

struct mpi_world {
    struct worker_server *server;
    bool joined;
    MPI_Comm leaders; /* MPI_COMM_NULL on the other ranks */
    struct node_entry *nodes;
    int node_count;
    LIST(struct transfer) sends, receives;
    unsigned *sent_counts, received_count; /* of messages, by rank; they may wrap around */
    double active_at;
};

static void require(const struct mpi_world *world, const char *call, int error)
{
    if (error == MPI_SUCCESS)
        return;
    struct failure failure = mpi_library_failure(call, error);
    worker_server_send(world->server, message_pack(&failure_schema, &failure));
    abort();
}

struct mpi_world *world_create(struct worker_server *server)
{
    struct mpi_world *world = xcalloc(1, sizeof *world);
    world->server = server;
    return world;
}

/* Over TCP, the collector has a connection to every node. */
static void allow_many_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static void find_local_ranks(const struct mpi_world *world, struct job_layout *layout)
{
    MPI_Comm node;
    char key[KEY_LIMIT];
    snprintf(key, sizeof key, "%d at %.6f", getpid(), clock_date());
    MPI(world, MPI_Comm_split_type, MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, layout->rank,
        MPI_INFO_NULL, &node);
    MPI(world, MPI_Comm_rank, node, &layout->local_rank);
    MPI(world, MPI_Comm_size, node, &layout->local_size);
    MPI(world, MPI_Bcast, key, sizeof key, MPI_BYTE, 0, node);
    MPI(world, MPI_Comm_free, &node);
    layout->node_key = xstrdup(key);
}

static void find_nodes(struct mpi_world *world, const char *host, bool leads,
                       struct job_layout *layout)
{
    struct node_entry own = {.rank = layout->rank, .joined_at = clock_date()};
    snprintf(own.host, sizeof own.host, "%s", host);
    MPI(world, MPI_Comm_split, MPI_COMM_WORLD, leads ? 0 : MPI_UNDEFINED, layout->rank,
        &world->leaders);
    if (leads)
        MPI(world, MPI_Comm_size, world->leaders, &world->node_count);
    MPI(world, MPI_Bcast, &world->node_count, 1, MPI_INT, 0, MPI_COMM_WORLD);
    world->nodes = xcalloc(world->node_count, sizeof own);
    if (leads)
        MPI(world, MPI_Allgather, &own, sizeof own, MPI_BYTE, world->nodes, sizeof own, MPI_BYTE,
            world->leaders);
    MPI(world, MPI_Bcast, world->nodes, world->node_count * (int)sizeof own, MPI_BYTE, 0,
        MPI_COMM_WORLD);

    layout->id = xasprintf("%s-%.6f", world->nodes[0].host, world->nodes[0].joined_at);
    for (int i = 0; i < world->node_count; i++) {
        const struct node_entry *node = &world->nodes[i];
        *LIST_ADD(layout->nodes) = (struct job_node){node->rank, xstrdup(node->host)};
        /* Two nodes may have one name. */
        if (node->rank <= own.rank && strcmp(node->host, own.host) == 0)
            layout->node = i;
    }
}

void world_join(void *mpi_world, const void *join_order, void *job_layout)
{
    struct mpi_world *world = mpi_world;
    const struct join_order *order = join_order;
    struct job_layout *layout = job_layout;
    allow_many_files();
    crash_hold_start(world->server);
    call_begin("MPI_Init");
    /* Funnelled: crash_hold.c has a thread, which rests while this one runs. */
    require(world, "MPI_Init", MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0}));
    crash_hold_note_init();
    MPI(world, MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI(world, MPI_Comm_rank, MPI_COMM_WORLD, &layout->rank);
    MPI(world, MPI_Comm_size, MPI_COMM_WORLD, &layout->size);

    int highest[] = {(int)order->objection, order->local_rank < 0};
    MPI(world, MPI_Allreduce, MPI_IN_PLACE, highest, COUNT_OF(highest), MPI_INT, MPI_MAX,
        MPI_COMM_WORLD);
    layout->objection = highest[0];
    if (highest[1])
        find_local_ranks(world, layout);
    int local_rank = order->local_rank < 0 ? layout->local_rank : order->local_rank;
    find_nodes(world, order->host, local_rank == 0 || layout->rank == 0, layout);
    layout->takes_device_buffers = mpi_library_takes_device_buffers();
    world->sent_counts = xcalloc(layout->size, sizeof *world->sent_counts);
    world->joined = true;
}

void world_send(void *mpi_world, const void *message, void *unused)
{
    (void)unused;
    struct mpi_world *world = mpi_world;
    int rank = ((const struct job_message *)message)->rank;
    json_t *encoded = schema_encode(&job_message_schema, message);
    struct transfer *send = LIST_ADD(world->sends);
    send->bytes = json_dumps(encoded, JSON_COMPACT);
    json_decref(encoded);
    world->sent_counts[rank]++;
    MPI(world, MPI_Isend, send->bytes, (int)strlen(send->bytes), MPI_BYTE, rank, MESSAGE_TAG,
        MPI_COMM_WORLD, &send->request);
}

static bool is_complete(const struct mpi_world *world, struct transfer *transfer)
{
    int done = transfer->complete;
    if (!done)
        MPI(world, MPI_Test, &transfer->request, &done, MPI_STATUS_IGNORE);
    return transfer->complete = done;
}

static void finish_sends(struct mpi_world *world)
{
    size_t kept = 0;
    LIST_EACH(struct transfer, send, world->sends) {
        if (is_complete(world, send))
            free(send->bytes);
        else
            world->sends.at[kept++] = *send;
    }
    world->sends.count = kept;
}

/* Receives never block either: a sender can freeze in the middle of a long message. */
static void start_receives(struct mpi_world *world)
{
    for (;;) {
        int found;
        MPI_Status status;
        MPI(world, MPI_Iprobe, MPI_ANY_SOURCE, MESSAGE_TAG, MPI_COMM_WORLD, &found, &status);
        if (!found)
            return;
        struct transfer *receive = LIST_ADD(world->receives);
        MPI(world, MPI_Get_count, &status, MPI_BYTE, &receive->length);
        receive->peer = status.MPI_SOURCE;
        receive->bytes = xcalloc(receive->length, 1);
        MPI(world, MPI_Irecv, receive->bytes, receive->length, MPI_BYTE, receive->peer, MESSAGE_TAG,
            MPI_COMM_WORLD, &receive->request);
    }
}

static bool first_from_its_peer(const struct mpi_world *world, const struct transfer *receive)
{
    for (const struct transfer *earlier = world->receives.at; earlier < receive; earlier++)
        if (earlier->peer == receive->peer)
            return false;
    return true;
}

/* Makes progress, and gives the next whole message. Its bytes are NULL if there is none. */
static struct transfer next_message(struct mpi_world *world)
{
    finish_sends(world);
    start_receives(world);
    LIST_EACH(struct transfer, receive, world->receives) {
        if (!is_complete(world, receive) || !first_from_its_peer(world, receive))
            continue;
        struct transfer whole = *receive;
        world->received_count++;
        world->receives.count--;
        memmove(receive, receive + 1,
                (world->receives.at + world->receives.count - receive) * sizeof *receive);
        return whole;
    }
    return (struct transfer){0};
}

/* One that does not decode is dropped, so its sender seems silent. */
static void pass_on(struct mpi_world *world, struct transfer receive)
{
    struct job_message post = {0};
    json_t *encoded = json_loadb(receive.bytes, receive.length, 0, NULL);
    if (schema_decode(&job_message_schema, encoded, &post, &(struct error){0}) == 0) {
        post.rank = receive.peer;
        worker_server_send(world->server, message_pack(&job_message_schema, &post));
    }
    schema_release(&job_message_schema, &post);
    json_decref(encoded);
    free(receive.bytes);
}

void world_poll(struct mpi_world *world)
{
    for (bool active = true; active;) {
        struct transfer receive = world->joined ? next_message(world) : (struct transfer){0};
        if (receive.bytes)
            pass_on(world, receive);
        active = worker_server_serve(world->server, 0) || receive.bytes;
        if (active)
            world->active_at = clock_now();
    }
}

static bool in_transit(const struct mpi_world *world)
{
    return world->sends.count || world->receives.count;
}

_Noreturn void world_serve(struct mpi_world *world)
{
    for (;;) {
        world_poll(world);
        bool expectant =
            in_transit(world) || (world->node_count > 1 && world->leaders != MPI_COMM_NULL);
        double nap = fmax((clock_now() - world->active_at) * NAP_SHARE, SHORTEST_NAP);
        if (worker_server_serve(world->server, expectant ? fmin(nap, LONGEST_NAP) : IDLE_NAP))
            world->active_at = clock_now();
    }
}

/* Late heartbeats and the like. MPI_Finalize may fail over a message that nobody has received. */
static void drain(struct mpi_world *world)
{
    unsigned due, *counts = xcalloc(world->node_count, sizeof *counts);
    for (int node = 0; node < world->node_count; node++)
        counts[node] = world->sent_counts[world->nodes[node].rank];
    MPI(world, MPI_Reduce_scatter_block, counts, &due, 1, MPI_UNSIGNED, MPI_SUM, world->leaders);
    free(counts);
    while (world->received_count != due || in_transit(world))
        free(next_message(world).bytes);
}

void world_leave(void *mpi_world, const void *order, void *unused)
{
    (void)unused;
    struct mpi_world *world = mpi_world;
    if (((const struct leave_order *)order)->drain && world->leaders != MPI_COMM_NULL)
        drain(world);
    /* Not _exit(): MPICH tells the launcher only in an exit handler. */
    exit(MPI_Finalize() == MPI_SUCCESS ? STATUS_PASS : STATUS_FAIL);
}

void world_abort(void *mpi_world, const void *order, void *unused)
{
    (void)mpi_world, (void)unused;
    MPI_Abort(MPI_COMM_WORLD, ((const struct abort_order *)order)->status);
}
