#include "base/hostlist.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-"
#define SEPARATORS ", \t\r\n"

enum {
    DIGIT_LIMIT = 18, /* so that a number fits a long long */
    /* Bounds the work as well: what follows a bracket is read again for each of its numbers. */
    STEP_LIMIT = 16 * HOSTLIST_HOST_LIMIT,
};

struct expansion {
    host_list *hosts;
    size_t added, steps;
    char name[HOSTLIST_NAME_LIMIT + 1];
    struct error *error;
};

struct range {
    long long first, last;
    int width;
};

static const char *refuse(struct expansion *expansion, const char *problem, const char *at)
{
    if (*at)
        error_set(expansion->error, "%s at '%.20s'", problem, at);
    else
        error_set(expansion->error, "%s at the end", problem);
    return NULL;
}

/* Each reader gives the end of what it read, or NULL. */
static const char *read_number(struct expansion *expansion, const char *at, long long *number)
{
    size_t length = strspn(at, DIGITS);
    if (!length || length > DIGIT_LIMIT)
        return refuse(expansion, length ? "too many digits" : "expected a number", at);
    *number = strtoll(at, NULL, 10);
    return at + length;
}

static const char *read_range(struct expansion *expansion, const char *at, struct range *range)
{
    const char *end = read_number(expansion, at, &range->first);
    if (!end)
        return NULL;
    range->width = (int)(end - at);
    range->last = range->first;
    if (*end == '-' && !(end = read_number(expansion, end + 1, &range->last)))
        return NULL;
    if (range->last < range->first)
        return refuse(expansion, "a range runs backwards", at);
    return *end == ',' || *end == ']' ? end : refuse(expansion, "expected ',' or ']'", end);
}

static const char *add_host(struct expansion *expansion, const char *at)
{
    if (*at && !strchr(SEPARATORS, *at))
        return refuse(expansion, "a character that no host name has", at);
    *LIST_ADD(*expansion->hosts) = xstrdup(expansion->name);
    expansion->added++;
    return at;
}

/* Expands the rest of a name whose first `length` characters are already written. */
/* NOLINTNEXTLINE(misc-no-recursion): each bracket makes the name longer, and that has a limit. */
static const char *read_name(struct expansion *expansion, const char *at, size_t length)
{
    size_t plain = strspn(at, NAME_CHARACTERS);
    if (length + plain > HOSTLIST_NAME_LIMIT) {
        error_set(expansion->error, "a name is longer than %d characters", HOSTLIST_NAME_LIMIT);
        return NULL;
    }
    if (expansion->added == HOSTLIST_HOST_LIMIT || ++expansion->steps > STEP_LIMIT) {
        error_set(expansion->error, "too many hosts: the limit is %d", HOSTLIST_HOST_LIMIT);
        return NULL;
    }
    memcpy(expansion->name + length, at, plain);
    length += plain;
    expansion->name[length] = '\0';
    at += plain;
    if (*at != '[')
        return add_host(expansion, at);

    const char *close = strchr(at, ']'), *end = NULL;
    if (!close)
        return refuse(expansion, "a '[' is not closed", at);
    while (at < close) {
        struct range range = {0};
        if (!(at = read_range(expansion, at + 1, &range)))
            return NULL;
        for (long long number = range.first; number <= range.last; number++) {
            int digits = snprintf(expansion->name + length, sizeof expansion->name - length,
                                  "%0*lld", range.width, number);
            if (!(end = read_name(expansion, close + 1, length + digits)))
                return NULL;
        }
    }
    return end;
}

int hostlist_expand(const char *text, host_list *hosts, struct error *error)
{
    struct expansion expansion = {.hosts = hosts, .error = error};
    while (text && *(text += strspn(text, SEPARATORS)))
        text = read_name(&expansion, text, 0);
    if (text)
        return expansion.added ? 0 : error_set(error, "the list names no host");
    while (expansion.added--)
        free(hosts->at[--hosts->count]);
    return -1;
}

int hostlist_compare(const char *a, const char *b)
{
    return strverscmp(text_or(a, ""), text_or(b, ""));
}

bool hostlist_fits_path(const char *host)
{
    return host && *host && *host != '.' && !host[strspn(host, NAME_CHARACTERS)];
}

bool hostlist_is_plain(const char *host)
{
    return hostlist_fits_path(host) && *host != '-' && strcasecmp(host, "ALL") != 0;
}

/* A name, split before the number that ends it. */
struct split_name {
    const char *text;
    int stem, digits;
    long long number;
};

static struct split_name split(const char *text)
{
    int length = (int)strlen(text), stem = length;
    while (stem && strchr(DIGITS, text[stem - 1]))
        stem--;
    if (length - stem > DIGIT_LIMIT)
        stem = length;
    return (struct split_name){text, stem, length - stem, strtoll(text + stem, NULL, 10)};
}

static int compare_split(const void *left, const void *right)
{
    return hostlist_compare(((const struct split_name *)left)->text,
                            ((const struct split_name *)right)->text);
}

static bool same_stem(const struct split_name *a, const struct split_name *b)
{
    return a->digits && b->digits && a->stem == b->stem && memcmp(a->text, b->text, a->stem) == 0;
}

/* Whether two names belong in one range: n10 follows n9 and n09, but n010 follows neither. */
static bool follows(const struct split_name *name, const struct split_name *next)
{
    return next->number == name->number + 1 &&
           next->digits == snprintf(NULL, 0, "%0*lld", name->digits, next->number);
}

static void write_ranges(FILE *out, const struct split_name *names, size_t count)
{
    fprintf(out, "%.*s", names->stem, names->text);
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && follows(&names[last], &names[last + 1]);)
            last++;
        fprintf(out, "%c%s", first ? ',' : '[', names[first].text + names->stem);
        if (last > first)
            fprintf(out, "-%s", names[last].text + names->stem);
    }
    fputc(']', out);
}

char *hostlist_compress(const char *const *hosts, size_t count)
{
    struct split_name *names = xcalloc(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = split(text_or(hosts[i], ""));
    qsort(names, count, sizeof *names, compare_split);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (!distinct || compare_split(&names[distinct - 1], &names[i]) != 0)
            names[distinct++] = names[i];

    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (size_t first = 0, end; first < distinct; first = end) {
        for (end = first + 1; end < distinct && same_stem(&names[first], &names[end]);)
            end++;
        fputs(first ? "," : "", out);
        if (end - first == 1)
            fputs(names[first].text, out);
        else
            write_ranges(out, &names[first], end - first);
    }
    fclose(out);
    free(names);
    return text;
}

void hostlist_release(host_list *hosts)
{
    LIST_EACH(char *, host, *hosts)
        free(*host);
    free(hosts->at);
    *hosts = (host_list){0};
}
