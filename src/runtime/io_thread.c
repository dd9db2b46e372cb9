#include "runtime/io_thread.h"

#include <sys/eventfd.h>

#include "runtime/context.h"

static void *do_work(void *argument)
{
    struct io_thread *io = argument;
    int wake_fd = io->wake_fd;
    io->work(io->argument);
    io->busy = false;
    eventfd_write(wake_fd, 1);
    return NULL;
}

static bool is_done(void *io)
{
    return !io_thread_stuck(io);
}

bool io_thread_run(struct run_context *context, struct io_thread *io, void (*work)(void *),
                   void *argument, double deadline)
{
    struct event_loop *loop = &context->loop;
    *io = (struct io_thread){
        .work = work, .argument = argument, .wake_fd = loop->wake_fd, .busy = true};
    if (pthread_create(&io->thread, NULL, do_work, io) == 0)
        pthread_detach(io->thread);
    else
        do_work(io);
    bool barred = loop->timer_barred;
    loop->timer_barred = true;
    bool done = wait_until(context, is_done, io, deadline);
    loop->timer_barred = barred;
    return done;
}

bool io_thread_stuck(const struct io_thread *io)
{
    return io->busy;
}
