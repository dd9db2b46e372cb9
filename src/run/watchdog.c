#include "run/watchdog.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

static struct {
    pthread_t thread;
    bool running;
    sem_t disarmed;
    struct timespec until;
    int (*last_words)(void);
} dog;

static void *watch(void *unused)
{
    while (sem_timedwait(&dog.disarmed, &dog.until) != 0)
        if (errno == ETIMEDOUT)
            _exit(dog.last_words());
    return unused;
}

void watchdog_arm(double seconds, int (*last_words)(void))
{
    clock_gettime(CLOCK_REALTIME, &dog.until);
    dog.until.tv_sec += (time_t)seconds + 1;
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
