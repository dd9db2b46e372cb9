/* The MPI worker's part in the job: it joins, carries its rank's messages, and leaves. */
#pragma once

#include "runtime/job_messages.h"
#include "runtime/worker_server.h"

struct mpi_world;

/* An MPI call that fails is reported to the rank through `server`, and never returns. */
struct mpi_world *world_create(struct worker_server *server);

/* The handlers of struct join_order, job_message, leave_order and abort_order. */
void world_join(void *mpi_world, const void *order, void *layout);
void world_send(void *mpi_world, const void *message, void *unused);
void world_leave(void *mpi_world, const void *order, void *unused);
void world_abort(void *mpi_world, const void *order, void *unused);

/* Passes on what has come from other nodes, and handles what has come from the rank. */
void world_poll(struct mpi_world *world);

/* The same for ever, with naps between, since MPI cannot be slept on. */
_Noreturn void world_serve(struct mpi_world *world);
