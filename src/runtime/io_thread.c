#include "runtime/io_thread.h"

#include <math.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/task.h"
#include "runtime/context.h"

struct io {
    void (*work)(void *argument);
    void *argument;
    int wake_fd;
    atomic_bool done;
};

static void *do_work(void *argument)
{
    struct io *io = argument;
    io->work(io->argument);
    io->done = true;
    eventfd_write(io->wake_fd, 1);
    return NULL;
}

static bool is_done(void *io)
{
    return ((struct io *)io)->done;
}

void io_thread_run(struct run_context *context, void (*work)(void *), void *argument)
{
    struct event_loop *loop = &context->loop;
    struct io io = {.work = work, .argument = argument, .wake_fd = loop->wake_fd};
    struct task task;
    task_start(&task, do_work, &io);
    bool barred = loop->timer_barred;
    loop->timer_barred = true;
    wait_until(context, is_done, &io, INFINITY);
    loop->timer_barred = barred;
    task_await(&task, &(double){INFINITY});
}
