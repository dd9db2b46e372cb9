/* SKELETON */
#include "checks/check.h"

static void conduct(struct rig *rig)
{
    (void)rig;
}

const struct check check_sm = {.conduct = conduct};
