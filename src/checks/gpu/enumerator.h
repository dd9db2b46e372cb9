#pragma once

#include <jansson.h>

/*
 * Task "enumerator": starts CUDA and answers with a struct view. With "warm_up" and a single device
 * it also creates the context, which takes as long again.
 */
json_t *enumerator_task(const json_t *order);
