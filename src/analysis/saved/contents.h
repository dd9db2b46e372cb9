#pragma once

#include "base/error.h"

/*
 * All of a file or pipe, less any UTF-8 byte order mark, with a NUL after it. The caller frees it.
 * The error gives the cause without the file's name.
 */
char *contents_read(const char *path, size_t limit_mib, size_t *size, struct error *error);
