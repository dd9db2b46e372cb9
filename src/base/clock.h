#pragma once

/* Seconds on a clock that never goes back. */
double clock_now(void);

/* Seconds since 1970. */
double clock_date(void);

void clock_sleep(double seconds);

/*
 * The clock for deadlines. It stands still while this process is suspended or blocked, so that a
 * pause of our own is never taken for someone else's silence. One thread must read it often.
 */
double clock_attentive(void);
