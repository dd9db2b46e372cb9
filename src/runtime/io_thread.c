#include "runtime/io_thread.h"

#include "base/clock.h"
#include "runtime/event_loop.h"
#include "runtime/watchdog.h"

static const double POLL_SECONDS = 0.02;

static bool ends_soon(const struct io_thread *errand)
{
    struct timespec until = watchdog_date_in(POLL_SECONDS);
    return pthread_timedjoin_np(errand->thread, NULL, &until) == 0;
}

bool io_thread_run(struct io_thread *errand, void *(*work)(void *), void *context, double deadline)
{
    if (pthread_create(&errand->thread, NULL, work, context) != 0) {
        work(context);
        return true;
    }
    for (double began = clock_attentive(); !ends_soon(errand); team_keep_in_touch())
        if ((errand->overdue = clock_attentive() - began > deadline))
            return false;
    return true;
}

bool io_thread_stuck(struct io_thread *errand)
{
    return errand->overdue = errand->overdue && pthread_tryjoin_np(errand->thread, NULL) != 0;
}
