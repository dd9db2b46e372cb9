/* SKELETON */
#include "topo/affinity.h"

#include "util/alloc.h"

char *affinity_current(void)
{
    return xstrdup("0");
}

void affinity_widen(void)
{
}

void affinity_move_to(const char *cpus)
{
    (void)cpus;
}
