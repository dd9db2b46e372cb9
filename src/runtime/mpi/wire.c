#include "runtime/mpi/wire.h"

#include <assert.h>
#include <mpi.h>
#include <stdlib.h>

#include "runtime/call.h"
#include "runtime/mpi/library.h"

enum {
    TAG_LIMIT = 32767, /* the least that MPI promises; tag 0 is world.c's */
    REQUEST_LIMIT = 8,
};

struct wire {
    int rank, tag;
    int count;
    const char *failed_call;
    int error;
    MPI_Request requests[REQUEST_LIMIT];
    bool receives[REQUEST_LIMIT];
};

struct wire *wire_open(int rank, int number)
{
    struct wire *wire = xcalloc(1, sizeof *wire);
    wire->rank = rank;
    wire->tag = 1 + number % TAG_LIMIT;
    return wire;
}

void wire_close(struct wire *wire)
{
    call_begin("MPI_Cancel");
    for (int i = 0; i < wire->count; i++) {
        if (wire->requests[i] == MPI_REQUEST_NULL)
            continue;
        if (wire->receives[i])
            MPI_Cancel(&wire->requests[i]);
        MPI_Request_free(&wire->requests[i]);
    }
    free(wire);
}

static void keep_first_error(struct wire *wire, const char *call, int error)
{
    if (error != MPI_SUCCESS && !wire->failed_call) {
        wire->failed_call = call;
        wire->error = error;
    }
}

static MPI_Request *add_request(struct wire *wire, bool receives)
{
    assert(wire->count < REQUEST_LIMIT);
    wire->receives[wire->count] = receives;
    wire->requests[wire->count] = MPI_REQUEST_NULL;
    return &wire->requests[wire->count++];
}

void wire_send(struct wire *wire, const void *bytes, size_t count)
{
    call_begin("MPI_Isend");
    keep_first_error(wire, "MPI_Isend",
                     MPI_Isend(bytes, (int)count, MPI_BYTE, wire->rank, wire->tag, MPI_COMM_WORLD,
                               add_request(wire, false)));
}

void wire_receive(struct wire *wire, void *bytes, size_t count)
{
    call_begin("MPI_Irecv");
    keep_first_error(wire, "MPI_Irecv",
                     MPI_Irecv(bytes, (int)count, MPI_BYTE, wire->rank, wire->tag, MPI_COMM_WORLD,
                               add_request(wire, true)));
}

bool wire_idle(struct wire *wire)
{
    int done = false;
    MPI_Status statuses[REQUEST_LIMIT];
    call_begin("MPI_Testall");
    int error = MPI_Testall(wire->count, wire->requests, &done, statuses);
    for (int i = 0; i < wire->count && error == MPI_ERR_IN_STATUS; i++)
        if (statuses[i].MPI_ERROR != MPI_SUCCESS && statuses[i].MPI_ERROR != MPI_ERR_PENDING)
            error = statuses[i].MPI_ERROR;
    keep_first_error(wire, "MPI_Testall", error);
    if (done)
        wire->count = 0;
    return done || wire->failed_call;
}

struct failure wire_failure(const struct wire *wire)
{
    return wire->failed_call ? mpi_library_failure(wire->failed_call, wire->error)
                             : (struct failure){0};
}

double wire_clock(void)
{
    return MPI_Wtime();
}
