#include "runtime/stop_signals.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/alloc.h"

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2};

static atomic_int caught;
static atomic_bool continued;

static void note_signal(int number)
{
    if (number == SIGCONT)
        continued = true;
    else
        caught = number;
}

void stop_signals_catch(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, earlier;
    sigaction(SIGCONT, &action, NULL);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        /* A shell ignores SIGINT in its background jobs, and launchers still pass it on. */
        bool optional = stop_signals[i] != SIGTERM && stop_signals[i] != SIGINT;
        sigaction(stop_signals[i], NULL, &earlier);
        if (!optional || earlier.sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &action, NULL);
    }
}

void stop_signals_ignore(void)
{
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        signal(stop_signals[i], SIG_IGN);
}

int stop_signals_caught(void)
{
    return caught;
}

bool stop_signals_forewarned(void)
{
    return atomic_exchange(&continued, false);
}
