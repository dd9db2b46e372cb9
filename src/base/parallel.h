#pragma once

#include <stddef.h>

/* Calls work(context, i) for each i under `count`, on as many cores as this process may use. */
void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context);
