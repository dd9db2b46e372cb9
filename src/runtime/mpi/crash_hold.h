/*
 * Keeps a crashed MPI worker alive. Under srun --mpi=pmix its death would end the whole step at
 * once, with the checks of every node.
 *
 * A thread that gets a fatal signal tells the rank and sleeps for good. Once the rank has
 * reported, it stops a hung worker in the same way, with SIGABRT, and hangs up. Another thread then
 * tries MPI_Finalize. That may well hang, at no cost by then. If it works, it waits for the other
 * nodes, and the launcher sees a proper end.
 */
#pragma once

#include "runtime/worker_server.h"

/* On the main thread, before MPI_Init. */
void crash_hold_start(const struct worker_server *server);

/* After MPI_Init, which may have put in handlers of its own. */
void crash_hold_note_init(void);
