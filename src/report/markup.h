/* Writes XML and HTML safely. */
#pragma once

#include <stdio.h>

#include "base/alloc.h"

/*
 * As fprintf(), but each %s is cleaned and escaped, so no argument can become markup. It also
 * takes %d, %zu, %f and %g, the last two with a precision in digits.
 */
void markup(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);
