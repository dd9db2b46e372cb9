#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    THREAD_LIMIT = 16 /* this often runs on a shared login node */
};

struct loop {
    size_t count;
    atomic_size_t next;
    void (*work)(void *, size_t);
    void *context;
};

/* A nested loop runs serially: the outer one already uses the cores. */
static _Thread_local bool in_parallel_loop;

static void *run_loop(void *argument)
{
    struct loop *loop = argument;
    bool before = in_parallel_loop;
    in_parallel_loop |= loop->count > 1;
    for (size_t index; (index = loop->next++) < loop->count;)
        loop->work(loop->context, index);
    in_parallel_loop = before;
    return NULL;
}

void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context)
{
    struct loop loop = {.count = count, .work = work, .context = context};
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    pthread_t threads[THREAD_LIMIT - 1];
    size_t started = 0;
    while (!in_parallel_loop && started + 1 < cores && started + 1 < count &&
           started + 1 < THREAD_LIMIT &&
           pthread_create(&threads[started], NULL, run_loop, &loop) == 0)
        started++;
    run_loop(&loop);
    while (started)
        pthread_join(threads[--started], NULL);
}
