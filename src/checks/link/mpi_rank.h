/* The mpi-gpu check's part in a rank, which gives MPI the memory of the rank's own GPU. */
#pragma once

#include "checks/link/exchange.h"

/* Task "links" takes a "step", and "deadline". Each answer is a struct node_path. */
enum mpi_rank_step {
    MPI_RANK_OPEN,     /* takes "uuid"; then sends to itself, where a crash strands nobody */
    MPI_RANK_EXCHANGE, /* takes the members of struct exchange */
};
