/* Slurm's notation for many hosts: n[001-004,017],login1. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum {
    HOSTLIST_HOST_LIMIT = 262144,
    HOSTLIST_NAME_LIMIT = 255,
};

typedef LIST(char *) host_list;

/*
 * Adds each host to `hosts`, in the order written. Commas or white space part the names, and each
 * must be plain. After an error `hosts` is as it was.
 */
int hostlist_expand(const char *text, host_list *hosts, struct error *error);

/* Sorted, and each host once. The caller frees it. */
char *hostlist_compress(const char *const *hosts, size_t count);

/* Orders host names as people do: n9 before n10. NULL comes first. */
int hostlist_compare(const char *a, const char *b);

/* Whether the name means only itself in a host list, a shell command and a path. */
bool hostlist_is_plain(const char *host);

void hostlist_release(host_list *hosts);
