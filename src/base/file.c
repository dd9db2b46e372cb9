#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

char *file_read_text(const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    char *path = xvasprintf(path_format, args);
    va_end(args);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return NULL;

    char *text = NULL;
    ssize_t length = getdelim(&text, &(size_t){0}, '\0', file);
    fclose(file);
    if (length <= 0) {
        free(text);
        return NULL;
    }
    if (text[length - 1] == '\n')
        text[length - 1] = '\0';
    return text;
}

bool file_exists(const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    char *path = xvasprintf(path_format, args);
    va_end(args);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

glob_t file_match(const char *pattern_format, ...)
{
    va_list args;
    va_start(args, pattern_format);
    char *pattern = xvasprintf(pattern_format, args);
    va_end(args);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    free(pattern);
    return found;
}

/* Closes the stream. Returns 0 if all that was written reached the file, else errno. */
static int close_checked(FILE *out, bool sync)
{
    bool failed = fflush(out) != 0 || ferror(out) || (sync && fsync(fileno(out)) != 0);
    int cause = failed ? errno : 0;
    return fclose(out) != 0 && !failed ? errno : cause;
}

static int write_in_place(const char *path, void (*write)(FILE *, const void *),
                          const void *context)
{
    FILE *out = fopen(path, "we");
    if (!out)
        return errno;
    write(out, context);
    return close_checked(out, false);
}

static int write_and_rename(const char *path, const struct stat *old,
                            void (*write)(FILE *, const void *), const void *context)
{
    /* Not the pid: nodes share folders. */
    unsigned long long tag;
    if ((old && access(path, W_OK) != 0) || getrandom(&tag, sizeof tag, 0) < 0)
        return errno;
    char *draft = xasprintf("%s.%llx.tmp", path, tag);
    FILE *out = fopen(draft, "wxe");
    int cause = errno;
    if (out) {
        if (old)
            fchmod(fileno(out), old->st_mode);
        write(out, context);
        cause = close_checked(out, true);
        if (!cause && rename(draft, path) != 0)
            cause = errno;
        if (cause)
            unlink(draft);
    }
    free(draft);
    return cause;
}

int file_replace(const char *path, void (*write)(FILE *out, const void *context),
                 const void *context, struct error *error)
{
    struct stat old;
    char *target = realpath(path, NULL); /* a symbolic link stays one */
    int cause;
    if (stat(path, &old) != 0)
        cause = write_and_rename(path, NULL, write, context);
    else if (S_ISREG(old.st_mode) && target)
        cause = write_and_rename(target, &old, write, context);
    else
        cause = write_in_place(path, write, context);
    free(target);
    return cause ? error_set(error, "cannot write %s: %s", path, strerror(cause)) : 0;
}
