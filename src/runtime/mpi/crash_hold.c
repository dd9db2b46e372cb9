#include "runtime/mpi/crash_hold.h"

#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/status.h"

/* Static, for the signal handler. */
static struct {
    struct heartbeat *heartbeat;
    int socket;
    pthread_t main_thread;
    sem_t main_thread_held;
    atomic_bool initialised;
} hold;

static void hold_thread(int number)
{
    atomic_compare_exchange_strong(&hold.heartbeat->fatal_signal, &(int){0}, number);
    if (pthread_equal(pthread_self(), hold.main_thread))
        sem_post(&hold.main_thread_held);
    else
        pthread_kill(hold.main_thread, SIGABRT);
    for (;;)
        pause();
}

static void catch_fatal_signals(void)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = hold_thread}, NULL);
}

static void *finalize_when_told(void *unused)
{
    while (sem_wait(&hold.main_thread_held) != 0)
        continue;
    while (poll(&(struct pollfd){hold.socket, POLLRDHUP, 0}, 1, -1) <= 0)
        continue;
    /* A second stack trace, after the report, would only mislead. The rank watches the old stderr.
     */
    int nowhere = open("/dev/null", O_WRONLY);
    if (nowhere >= 0 && dup(STDERR_FILENO) >= 0) {
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
    }
    if (hold.initialised && MPI_Finalize() == MPI_SUCCESS)
        exit(STATUS_PASS); /* MPICH tells the launcher only in an exit handler */
    return unused;
}

void crash_hold_start(const struct worker_server *server)
{
    hold.heartbeat = server->heartbeat;
    hold.socket = server->channel.fd;
    hold.main_thread = pthread_self();
    sem_init(&hold.main_thread_held, 0, 0);
    catch_fatal_signals();
    pthread_t finalizer;
    if (pthread_create(&finalizer, NULL, finalize_when_told, NULL) == 0)
        pthread_detach(finalizer);
}

void crash_hold_note_init(void)
{
    hold.initialised = true;
    catch_fatal_signals();
}
