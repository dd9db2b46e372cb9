/* A rank's own workers, run on behalf of its node's leader. crew.h is the other end. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Carries out a "hire", "order", "aside" or "dismiss" message. */
void relay_obey(const json_t *message);

/* The next message for the leader, or NULL. */
json_t *relay_next_report(void);

/* Sleeps, but wakes as soon as a worker answers or `other_fd` is readable. */
void relay_sleep(double seconds, int other_fd);

void relay_dismiss_all(void);

/* Whether a dismissed worker has yet to leave. That wakes nobody. */
bool relay_anyone_leaving(void);

/* Gives dismissed workers a moment to leave, so that the next program finds the GPUs free. */
void relay_await_departures(void);
