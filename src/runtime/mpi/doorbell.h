/* MPI cannot be slept on, so the ranks of a node wake each other through a socket of their own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Gives the number by which others ring it. */
uint64_t doorbell_open(void);

/* Nothing happens if that bell is out of reach, as in another container. */
void doorbell_ring(uint64_t number);

/* Readable once it has rung; -1 if there is none. */
int doorbell_fd(void);

/* Whether it has rung since the last call. */
bool doorbell_answer(void);
