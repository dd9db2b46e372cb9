#pragma once

#include <glob.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

/* A whole small file of /sys or /proc, less its last newline; NULL if it cannot be read. */
char *file_read_text(const char *path_format, ...) PRINTF_LIKE(1, 2);

bool file_exists(const char *path_format, ...) PRINTF_LIKE(1, 2);

/* The paths that match a shell pattern, sorted. globfree() releases them. */
glob_t file_match(const char *pattern_format, ...) PRINTF_LIKE(1, 2);

/* Has `write` fill the file. A regular file is replaced whole or not at all. */
int file_replace(const char *path, void (*write)(FILE *out, const void *context),
                 const void *context, struct error *error);
