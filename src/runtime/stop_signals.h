/* The signals by which users and schedulers end a job. A run answers each with a report. */
#pragma once

#include <stdbool.h>

/* For a rank. One that was ignored at the start, as under nohup, stays so. */
void stop_signals_catch(void);

/* For a worker. */
void stop_signals_ignore(void);

/* The latest that was caught, or 0. */
int stop_signals_caught(void);

/* Whether SIGCONT has come since the last call. mpirun sends it a second before it kills a job. */
bool stop_signals_forewarned(void);
