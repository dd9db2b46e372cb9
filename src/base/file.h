#pragma once

#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

/* A whole small file of /sys or /proc, less its last newline; NULL if it cannot be read. */
char *file_read_text(const char *path_format, ...) PRINTF_LIKE(1, 2);

bool file_exists(const char *path_format, ...) PRINTF_LIKE(1, 2);

/* The paths that match a shell pattern, sorted. globfree() releases them. */
glob_t file_match(const char *pattern_format, ...) PRINTF_LIKE(1, 2);

/* A regular file is replaced whole or not at all. */
int file_replace(const char *path, const char *text, size_t size, struct error *error);

/* Makes the folders that lead to the file. A failure shows, with its cause, when it is written. */
void file_make_folders(const char *path);

/* As realpath(), but its last parts need not exist yet. NULL if it leads nowhere. */
char *file_resolve(const char *path);

/* Which file a path leads to, whatever links are on the way. */
struct file_id {
    enum {
        FILE_OTHER, /* a pipe, a device or a folder; or there can be no such file */
        FILE_REGULAR,
        FILE_MISSING, /* the numbers are its folder's */
    } kind;
    dev_t device;
    ino_t inode;
    char name[NAME_MAX + 1]; /* of a missing one */
};

struct file_id file_identify(const char *path);

/* Whether writing to one would replace the other. */
bool file_same(const struct file_id *a, const struct file_id *b);
