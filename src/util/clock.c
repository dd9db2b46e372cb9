#include "util/clock.h"

#include <time.h>

double clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void clock_sleep(double seconds)
{
    time_t whole = (time_t)seconds;
    struct timespec left = {whole, (long)((seconds - (double)whole) * 1e9)};
    while (seconds > 0 && nanosleep(&left, &left) != 0)
        continue;
}

double clock_attentive(void)
{
    static const double longest_tick = 0.25;
    static double last, total;
    double now = clock_now();
    total += now - last < longest_tick ? now - last : longest_tick;
    last = now;
    return total;
}
