#include "mpi/wire.h"

#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

enum {
    TAG_LIMIT = 32767, /* the least that MPI promises; tag 0 is job.c's */
    REQUEST_LIMIT = 64,
};

static struct {
    int rank, tag;
    int count;
    MPI_Request requests[REQUEST_LIMIT];
    bool receives[REQUEST_LIMIT];
} wire;

void wire_connect(int rank, int number)
{
    wire.rank = rank;
    wire.tag = 1 + number % TAG_LIMIT;
    wire.count = 0;
}

static MPI_Request *add_request(bool receives)
{
    assert(wire.count < REQUEST_LIMIT);
    wire.receives[wire.count] = receives;
    wire.requests[wire.count] = MPI_REQUEST_NULL;
    return &wire.requests[wire.count++];
}

void wire_send(const void *bytes, size_t count)
{
    MPI_Isend(bytes, (int)count, MPI_BYTE, wire.rank, wire.tag, MPI_COMM_WORLD, add_request(false));
}

void wire_receive(void *bytes, size_t count)
{
    MPI_Irecv(bytes, (int)count, MPI_BYTE, wire.rank, wire.tag, MPI_COMM_WORLD, add_request(true));
}

bool wire_idle(void)
{
    int done;
    MPI_Status statuses[REQUEST_LIMIT];
    MPI_Testall(wire.count, wire.requests, &done, statuses);
    if (done)
        wire.count = 0;
    return done;
}

void wire_abandon(void)
{
    for (int i = 0; i < wire.count; i++) {
        if (wire.requests[i] == MPI_REQUEST_NULL)
            continue;
        if (wire.receives[i])
            MPI_Cancel(&wire.requests[i]);
        MPI_Request_free(&wire.requests[i]);
    }
    wire.count = 0;
}

double wire_clock(void)
{
    return MPI_Wtime();
}

char *wire_library(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(text, &(int){0});
    text[strcspn(text, ",\n")] = '\0';
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return xstrdup(text);
}

struct fact wire_takes_device_buffers(void)
{
    /* Cray MPICH, MVAPICH and Intel MPI are switched by their environment. */
    static const char *const switches[] = {"MPICH_GPU_SUPPORT_ENABLED", "MV2_USE_CUDA",
                                           "I_MPI_OFFLOAD"};
    int (*query)(void);
    *(void **)&query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    if (query)
        return fact_of(query() != 0);
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        const char *value = getenv(switches[i]);
        if (value)
            return fact_of(strtol(value, NULL, 10) != 0);
    }
    return fact_unsupported();
}
