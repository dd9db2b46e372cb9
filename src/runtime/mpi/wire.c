#include "runtime/mpi/wire.h"

#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    TAG_LIMIT = 32767, /* the least that MPI promises; tag 0 is job.c's */
    REQUEST_LIMIT = 8,
};

static struct {
    int rank, tag;
    int count;
    const char *failed_call;
    int error;
    MPI_Request requests[REQUEST_LIMIT];
    bool receives[REQUEST_LIMIT];
} wire;

void wire_connect(int rank, int number)
{
    wire.rank = rank;
    wire.tag = 1 + number % TAG_LIMIT;
    wire.count = 0;
    wire.failed_call = NULL;
}

/* An error on a path under test is a result. In the job's other traffic it stays fatal. */
static void begin_call(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

static void end_call(const char *call, int error)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    if (error != MPI_SUCCESS && !wire.failed_call) {
        wire.failed_call = call;
        wire.error = error;
    }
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
    begin_call();
    end_call("MPI_Isend", MPI_Isend(bytes, (int)count, MPI_BYTE, wire.rank, wire.tag,
                                    MPI_COMM_WORLD, add_request(false)));
}

void wire_receive(void *bytes, size_t count)
{
    begin_call();
    end_call("MPI_Irecv", MPI_Irecv(bytes, (int)count, MPI_BYTE, wire.rank, wire.tag,
                                    MPI_COMM_WORLD, add_request(true)));
}

bool wire_idle(void)
{
    int done = false;
    MPI_Status statuses[REQUEST_LIMIT];
    begin_call();
    int error = MPI_Testall(wire.count, wire.requests, &done, statuses);
    for (int i = 0; i < wire.count && error == MPI_ERR_IN_STATUS; i++)
        if (statuses[i].MPI_ERROR != MPI_SUCCESS && statuses[i].MPI_ERROR != MPI_ERR_PENDING)
            error = statuses[i].MPI_ERROR;
    end_call("MPI_Testall", error);
    if (done)
        wire.count = 0;
    return done || wire.failed_call;
}

struct failure wire_failure(void)
{
    if (!wire.failed_call)
        return (struct failure){0};
    char text[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_string(wire.error, text, &(int){0});
    text[strcspn(text, "\n")] = '\0';
    return (struct failure){FAILURE_ERROR, xstrdup(wire.failed_call), xstrdup(text), wire.error,
                            NULL};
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
