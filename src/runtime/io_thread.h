/* Work that may block, such as writing a file. A rank that did it itself would seem silent. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* All zeros is a new one. */
struct io_thread {
    pthread_t thread;
    bool overdue;
};

/*
 * Runs `work` in another thread, and keeps up the heartbeats meanwhile. After `deadline` seconds it
 * gives false and leaves the thread behind, with its `context`.
 */
bool io_thread_run(struct io_thread *errand, void *(*work)(void *), void *context, double deadline);

/* Whether the last run is overdue and has still not ended. No other may start until it has. */
bool io_thread_stuck(struct io_thread *errand);
