/* Work that may block, such as writing a file. A rank that did it itself would seem silent. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct run_context;

/* All zeros is a new one. */
struct io_thread {
    pthread_t thread;
    void (*work)(void *argument);
    void *argument;
    int wake_fd;
    atomic_bool busy;
};

/*
 * Runs `work` in another thread, and the event loop without its timer in this one. After `deadline`
 * seconds it gives false and leaves the thread behind, with its `argument`.
 */
bool io_thread_run(struct run_context *context, struct io_thread *io, void (*work)(void *),
                   void *argument, double deadline);

/* Whether the last work is overdue and has still not ended. No other may start until it has. */
bool io_thread_stuck(const struct io_thread *io);
