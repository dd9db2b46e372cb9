/* What the MPI library says of itself. */
#pragma once

#include "runtime/job_messages.h"

/* It needs no MPI_Init. The caller releases it. */
struct mpi_library mpi_library_describe(void);

/* 1, 0, or unsupported if it cannot be asked. */
struct fact mpi_library_takes_device_buffers(void);

/* Of a call that returned that error. */
struct failure mpi_library_failure(const char *call, int error);
