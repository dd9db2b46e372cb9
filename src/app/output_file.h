/* A file that a command writes. A thread does that, so a file that stalls holds up no other. */
#pragma once

#include <stdio.h>

#include "base/file.h"
#include "base/task.h"

/* All zeros but for the path is a new one. While it is stalled it must stay where it is. */
struct output_file {
    char *path;
    bool make_folders;
    struct file_id id; /* once identified */

    struct task task;
    char *text;
    size_t size, capacity;
    int status;
    struct error error;
    bool complained; /* of a failure, with no success since */
};

/* Whether earlier work is overdue and has still not ended. No other may start until it has. */
bool output_file_stalled(struct output_file *file);

/* Starts to find `id`. */
void output_file_identify(struct output_file *file);

/* Has `render` make the content, and starts to write it. */
void output_file_start(struct output_file *file, void (*render)(FILE *out, const void *context),
                       const void *context);

/*
 * Waits for what was started, taking the time from *seconds_left, of `deadline` in all. Gives -1 on
 * failure, of which it complains once.
 */
int output_file_finish(struct output_file *file, double deadline, double *seconds_left);

/* Starts and finishes. */
int output_file_write(struct output_file *file, void (*render)(FILE *out, const void *context),
                      const void *context, double deadline);

/* The same for a file that nothing writes again. */
int output_file_write_once(const char *path, void (*render)(FILE *out, const void *context),
                           const void *context, double deadline);
