/* Raw transfers with one other rank, apart from the job's messages. Nothing here blocks. */
#pragma once

#include <stddef.h>

#include "model/fact.h"
#include "model/result.h"

/* Both ends give the same number, which keeps a late message out of a later exchange. */
void wire_connect(int rank, int number);

void wire_send(const void *bytes, size_t count);
void wire_receive(void *bytes, size_t count);

/* True once everything that was started has completed, or something has failed. */
bool wire_idle(void);

/* The first error since wire_connect(). Its kind is FAILURE_NONE if there was none. */
struct failure wire_failure(void);

/* Gives up on the open transfers. MPI may still use their buffers, so those must never be freed. */
void wire_abandon(void);

/* MPI's own clock, in seconds. */
double wire_clock(void);

/* The library's name and version. The caller frees it. */
char *wire_library(void);

/* What the library says about device buffers: 1, 0, or unsupported if it cannot be asked. */
struct fact wire_takes_device_buffers(void);
