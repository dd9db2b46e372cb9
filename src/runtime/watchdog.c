#include "runtime/watchdog.h"

#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <unistd.h>

#include "base/clock.h"

/* Counting ticks, it is fooled neither by a suspended job nor by a clock that is being set. */
static const double TICK_SECONDS = 0.25;

static struct {
    pthread_t thread;
    bool running;
    sem_t disarmed;
    double seconds_left;
    int (*last_words)(void);
} dog;

struct timespec watchdog_date_in(double seconds)
{
    double whole, part = modf(clock_date() + seconds, &whole);
    return (struct timespec){(time_t)whole, (long)(part * 1e9)};
}

static void *watch(void *unused)
{
    while (dog.seconds_left > 0) {
        struct timespec until = watchdog_date_in(TICK_SECONDS);
        if (sem_timedwait(&dog.disarmed, &until) == 0)
            return unused;
        dog.seconds_left -= TICK_SECONDS;
    }
    _exit(dog.last_words());
}

void watchdog_arm(double seconds, int (*last_words)(void))
{
    dog.seconds_left = seconds;
    dog.last_words = last_words;
    sem_init(&dog.disarmed, 0, 0);
    dog.running = pthread_create(&dog.thread, NULL, watch, NULL) == 0;
}

void watchdog_disarm(void)
{
    sem_post(&dog.disarmed);
    if (dog.running)
        pthread_join(dog.thread, NULL);
    sem_destroy(&dog.disarmed);
}
