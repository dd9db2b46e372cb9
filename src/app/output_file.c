#include "app/output_file.h"

#include <errno.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"

bool output_file_stalled(struct output_file *file)
{
    return !task_await(&file->task, &(double){0});
}

static void *identify(void *argument)
{
    struct output_file *file = argument;
    file->id = file_identify(file->path);
    file->status = 0;
    return NULL;
}

void output_file_identify(struct output_file *file)
{
    task_start(&file->task, identify, file);
}

static void *write_text(void *argument)
{
    struct output_file *file = argument;
    if (file->make_folders)
        file_make_folders(file->path);
    file->status = file_replace(file->path, file->text, file->size, &file->error);
    free(file->text);
    return NULL;
}

/* Not open_memstream(), which copies and clears as it grows: a large report has 100 MB. */
static ssize_t append(void *argument, const char *bytes, size_t count)
{
    struct output_file *file = argument;
    if (file->size + count > file->capacity) {
        size_t capacity = 2 * (file->size + count);
        char *text = realloc(file->text, capacity);
        if (!text)
            return 0;
        file->text = text;
        file->capacity = capacity;
    }
    memcpy(file->text + file->size, bytes, count);
    file->size += count;
    return (ssize_t)count;
}

void output_file_start(struct output_file *file, void (*render)(FILE *out, const void *context),
                       const void *context)
{
    file->text = NULL;
    file->size = file->capacity = 0;
    FILE *out = fopencookie(file, "w", (cookie_io_functions_t){.write = append});
    if (out) {
        __fsetlocking(out, FSETLOCKING_BYCALLER);
        render(out, context);
    }
    bool whole = out && !ferror(out);
    if (out && fclose(out) == 0 && whole) {
        task_start(&file->task, write_text, file);
        return;
    }
    free(file->text);
    file->status = error_set(&file->error, "cannot write %s: %s", file->path, strerror(ENOMEM));
}

int output_file_finish(struct output_file *file, double deadline, double *seconds_left)
{
    bool ended = task_await(&file->task, seconds_left);
    bool failed = !ended || file->status < 0;
    if (!ended && !file->complained)
        complain("cannot write %s: no answer from the file system in %s", file->path,
                 duration_format(deadline).text);
    else if (failed && !file->complained)
        complain("%s", file->error.text);
    file->complained = failed;
    return failed ? -1 : 0;
}

int output_file_write(struct output_file *file, void (*render)(FILE *out, const void *context),
                      const void *context, double deadline)
{
    if (output_file_stalled(file))
        return -1;
    output_file_start(file, render, context);
    return output_file_finish(file, deadline, &(double){deadline});
}

int output_file_write_once(const char *path, void (*render)(FILE *out, const void *context),
                           const void *context, double deadline)
{
    struct output_file *file = xcalloc(1, sizeof *file);
    file->path = xstrdup(path);
    int status = output_file_write(file, render, context, deadline);
    if (output_file_stalled(file))
        return status; /* NOLINT(clang-analyzer-unix.Malloc): the thread keeps it. */
    free(file->path);
    free(file);
    return status;
}
