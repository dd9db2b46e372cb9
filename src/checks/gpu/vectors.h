/* Large arrays to add, with every element of the sum verified. */
#pragma once

#include "checks/gpu/stream.h"

/* Each of the three arrays has `bytes`. They may be released after a failure too. */
int vectors_create(struct vector_arguments *vectors, struct gpu_stream *stream, size_t bytes,
                   word seed);
void vectors_release(struct vector_arguments *vectors);

/* Queues an addition into a poisoned array, and its verification for stream_collect(). */
int vectors_add(struct vector_arguments *vectors, struct gpu_stream *stream, const char *what,
                bool timed);
