#include "base/task.h"

#include <signal.h>
#include <time.h>

enum {
    SECOND_NS = 1000000000,
    STEP_NS = SECOND_NS / 10,
};

void task_start(struct task *task, void *(*work)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    task->running = pthread_create(&task->thread, NULL, work, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!task->running)
        work(argument);
}

bool task_await(struct task *task, double *seconds)
{
    task->running = task->running && pthread_tryjoin_np(task->thread, NULL) != 0;
    while (task->running && *seconds > 0) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + STEP_NS) / SECOND_NS;
        until.tv_nsec = (until.tv_nsec + STEP_NS) % SECOND_NS;
        task->running = pthread_timedjoin_np(task->thread, NULL, &until) != 0;
        if (task->running)
            *seconds -= (double)STEP_NS / SECOND_NS;
    }
    return !task->running;
}
