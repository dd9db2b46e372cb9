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
 * Adds each host to `hosts`, in the order written. Names are separated by commas or white space,
 * and are made of letters, digits, dots, underscores and hyphens. After an error `hosts` is
 * unchanged.
 */
int hostlist_expand(const char *text, host_list *hosts, struct error *error);

/* Sorted, and each host once. The caller frees it. */
char *hostlist_compress(const char *const *hosts, size_t count);

/* Orders host names as people do: n9 before n10. NULL comes first. */
int hostlist_compare(const char *a, const char *b);

/* Whether the name has no character that is special in a host list, a shell command or a path. */
bool hostlist_fits_path(const char *host);

/* Whether it may also be handed to Slurm, which takes ALL for every node and -x for an option. */
bool hostlist_is_plain(const char *host);

void hostlist_release(host_list *hosts);
