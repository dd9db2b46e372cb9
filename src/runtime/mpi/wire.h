/* Raw transfers with one other rank, apart from the job's messages. Nothing here blocks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/result.h"

struct wire;

/* Both ends give the same number, which keeps a late message out of a later exchange. */
struct wire *wire_open(int rank, int number);

/* Gives up on any open transfers. MPI may still use their buffers, so those must never be freed. */
void wire_close(struct wire *wire);

void wire_send(struct wire *wire, const void *bytes, size_t count);
void wire_receive(struct wire *wire, void *bytes, size_t count);

/* True once everything that was started has completed, or something has failed. */
bool wire_idle(struct wire *wire);

/* The first error, which the caller owns. Its kind is FAILURE_NONE if there was none. */
struct failure wire_failure(const struct wire *wire);

/* MPI's own clock, in seconds. */
double wire_clock(void);
