#include "checks/link/guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "checks/link/note.h"

static const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGALRM};

static sigjmp_buf escape;
static pthread_t guarded;
static volatile sig_atomic_t caught;

static void catch_signal(int number)
{
    if (pthread_equal(pthread_self(), guarded)) {
        caught = number;
        siglongjmp(escape, 1);
    }
    pthread_kill(guarded, number);
    if (number == SIGALRM)
        return;
    /* A library's thread that has crashed cannot go on. */
    for (;;)
        pause();
}

static void set_alarm(double seconds)
{
    time_t whole = (time_t)seconds;
    struct timeval after = {whole, (suseconds_t)((seconds - (double)whole) * 1e6)};
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = after}, NULL);
}

static struct failure describe(const char *what, double deadline)
{
    if (caught == SIGALRM)
        return note_hang(what, deadline);
    return (struct failure){FAILURE_ERROR, xstrdup(what), xstrdup(strsignal(caught)), caught, NULL};
}

void guard_run(void (*work)(void *context), void *context, const char *what, double deadline,
               struct result *result)
{
    struct sigaction earlier[COUNT_OF(signals)];
    guarded = pthread_self();
    caught = 0;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = catch_signal}, &earlier[i]);
    if (sigsetjmp(escape, true) == 0) {
        set_alarm(deadline);
        work(context);
    }
    set_alarm(0);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &earlier[i], NULL);
    if (caught)
        result_fail(result, describe(what, deadline));
}
