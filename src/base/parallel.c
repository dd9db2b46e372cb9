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

/* A loop within a loop has no idle cores to gain. */
static _Thread_local bool sharing_work;

static void *take_turns(void *argument)
{
    struct loop *loop = argument;
    bool before = sharing_work;
    sharing_work |= loop->count > 1;
    for (size_t index; (index = loop->next++) < loop->count;)
        loop->work(loop->context, index);
    sharing_work = before;
    return NULL;
}

void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context)
{
    struct loop loop = {.count = count, .work = work, .context = context};
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    pthread_t helpers[THREAD_LIMIT - 1];
    size_t started = 0;
    while (!sharing_work && started + 1 < cores && started + 1 < count &&
           started + 1 < THREAD_LIMIT &&
           pthread_create(&helpers[started], NULL, take_turns, &loop) == 0)
        started++;
    take_turns(&loop);
    while (started)
        pthread_join(helpers[--started], NULL);
}
