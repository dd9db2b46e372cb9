#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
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

/*
 * Closes the file. Returns 0 if all the text reached it, else errno. It uses no stdio, since exit()
 * would wait for a stream that another thread is stuck in.
 */
static int write_and_close(int fd, const char *text, size_t size, bool sync)
{
    int cause = 0;
    while (size && !cause) {
        ssize_t written = write(fd, text, size);
        if (written < 0) {
            cause = errno == EINTR ? 0 : errno;
            continue;
        }
        text += written;
        size -= written;
    }
    if (!cause && sync && fsync(fd) != 0)
        cause = errno;
    return close(fd) != 0 && !cause ? errno : cause;
}

static int write_in_place(const char *path, const char *text, size_t size)
{
    int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return fd < 0 ? errno : write_and_close(fd, text, size, false);
}

static int write_and_rename(const char *path, const struct stat *old, const char *text, size_t size)
{
    /* Not the pid: nodes share folders. */
    unsigned long long tag;
    if ((old && access(path, W_OK) != 0) || getrandom(&tag, sizeof tag, 0) < 0)
        return errno;
    char *draft = xasprintf("%s.%llx.tmp", path, tag);
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    int cause = errno;
    if (fd >= 0) {
        if (old)
            fchmod(fd, old->st_mode);
        cause = write_and_close(fd, text, size, true);
        if (!cause && rename(draft, path) != 0)
            cause = errno;
        if (cause)
            unlink(draft);
    }
    free(draft);
    return cause;
}

int file_replace(const char *path, const char *text, size_t size, struct error *error)
{
    struct stat old;
    char *target = realpath(path, NULL); /* a symbolic link stays one */
    int cause;
    if (stat(path, &old) != 0)
        cause = write_and_rename(path, NULL, text, size);
    else if (S_ISREG(old.st_mode) && target)
        cause = write_and_rename(target, &old, text, size);
    else
        cause = write_in_place(path, text, size);
    free(target);
    return cause ? error_set(error, "cannot write %s: %s", path, strerror(cause)) : 0;
}

void file_make_folders(const char *path)
{
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        char *folder = xasprintf("%.*s", (int)(slash - path), path);
        mkdir(folder, 0777);
        free(folder);
    }
}

/* Of the folder's part of a path, with its last slash. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Where a link to nothing leads: another output may create that file. The caller frees it. */
static char *follow_links(const char *path)
{
    enum {
        LINK_LIMIT = 40 /* as in Linux */
    };
    char *end = xstrdup(path), link[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < LINK_LIMIT && (length = readlink(end, link, sizeof link)) > 0; i++) {
        int kept = link[0] == '/' ? 0 : folder_length(end);
        char *next = xasprintf("%.*s%.*s", kept, end, (int)length, link);
        free(end);
        end = next;
    }
    return end;
}

char *file_resolve(const char *path)
{
    size_t known = strlen(path);
    char *full = realpath(path, NULL);
    while (!full && known) {
        do
            known--;
        while (known && path[known - 1] != '/');
        char *folder = xasprintf("%.*s.", (int)known, path);
        full = realpath(folder, NULL);
        free(folder);
    }
    if (full && path[known])
        text_append(&full, "/", "%s", path + known);
    return full;
}

struct file_id file_identify(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return (struct file_id){S_ISREG(status.st_mode) ? FILE_REGULAR : FILE_OTHER, status.st_dev,
                                status.st_ino, ""};
    struct file_id id = {.kind = FILE_OTHER};
    char *end = follow_links(path), *folder = xasprintf("%.*s.", folder_length(end), end);
    if (stat(folder, &status) == 0) {
        id = (struct file_id){FILE_MISSING, status.st_dev, status.st_ino, ""};
        snprintf(id.name, sizeof id.name, "%s", end + folder_length(end));
    }
    free(folder);
    free(end);
    return id;
}

bool file_same(const struct file_id *a, const struct file_id *b)
{
    return a->kind != FILE_OTHER && a->kind == b->kind && a->device == b->device &&
           a->inode == b->inode && strcmp(a->name, b->name) == 0;
}
