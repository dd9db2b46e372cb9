/* A deadline for calls that cannot be given one: MPI_Init and MPI_Finalize. */
#pragma once

#include <time.h>

/* After `seconds`, another thread calls `last_words` and ends the process with its result. */
void watchdog_arm(double seconds, int (*last_words)(void));

void watchdog_disarm(void);

/* The form in which waits between threads take their limit. */
struct timespec watchdog_date_in(double seconds);
