#include "analysis/saved/contents.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

/* Stops early at a NUL, which no text has, so that a device or an image is refused at once. */
static char *read_stream(FILE *in, size_t room, size_t limit, size_t *size)
{
    char *text = xcalloc(room + 1, 1);
    for (*size = 0;; room *= 2) {
        *size += fread(text + *size, 1, room - *size, in);
        if (*size < room || *size > limit || memchr(text, '\0', *size))
            return text;
        char *larger = memcpy(xcalloc(2 * room + 1, 1), text, *size);
        free(text);
        text = larger;
    }
}

char *contents_read(const char *path, size_t limit_mib, size_t *size, struct error *error)
{
    FILE *in = fopen(path, "re");
    if (!in) {
        error_set(error, "%s", strerror(errno));
        return NULL;
    }
    struct stat status;
    size_t limit = limit_mib << 20;
    *size = fstat(fileno(in), &status) == 0 ? (size_t)status.st_size : 0;
    char *text = *size <= limit ? read_stream(in, *size + BUFSIZ, limit, size) : NULL;
    int failed = 0;
    if (ferror(in))
        failed = error_set(error, "%s", strerror(errno));
    else if (!text || *size > limit)
        failed = error_set(error, "it is larger than the limit of %zu MiB", limit_mib);
    else if (strlen(text) < *size)
        failed = error_set(error, "it is not UTF-8 text: it holds a zero byte");
    fclose(in);
    if (failed || !text) {
        free(text);
        return NULL;
    }
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (strncmp(text, BYTE_ORDER_MARK, mark) == 0)
        memmove(text, text + mark, (*size -= mark) + 1);
    return text;
}
