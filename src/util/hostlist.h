/* Slurm's notation for many hosts: n[001-004,017],login1. */
#pragma once

#include "util/error.h"

typedef LIST(char *) host_list;

/* Adds each host to `hosts`, in the order written. */
int hostlist_expand(const char *text, host_list *hosts, struct error *error);

/* Sorted, and each host once. The caller frees it. */
char *hostlist_compress(const char *const *hosts, size_t count);

/* Orders host names as people do: n9 before n10. */
int hostlist_compare(const char *a, const char *b);

void hostlist_release(host_list *hosts);
