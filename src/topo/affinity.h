/* This process's own binding. It needs no topology, which is too slow for every rank to load. */
#pragma once

/* As a list of OS indexes, "0-15,32-47". The caller frees it. */
char *affinity_current(void);

/* Allows every CPU of the cgroup. */
void affinity_widen(void);

/* Moves onto those CPUs and their memory, as far as the cgroup allows; else stays. */
void affinity_move_to(const char *cpus);
