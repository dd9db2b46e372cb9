/* Work in a thread of its own, for calls that may never return, as on a hung file system. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* All zeros is one that has ended. */
struct task {
    pthread_t thread;
    bool running;
};

/* The thread takes no signals, so it gets EPIPE and EFBIG in place of SIGPIPE and SIGXFSZ. */
void task_start(struct task *task, void *(*work)(void *), void *argument);

/*
 * Whether the work has ended; until then it keeps its argument. The wait is taken from *seconds, so
 * that several tasks can share a deadline. Time for which the process was suspended does not count.
 */
bool task_await(struct task *task, double *seconds);
