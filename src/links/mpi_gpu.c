/* SKELETON */
#include "checks/check.h"

static void conduct(struct rig *rig)
{
    (void)rig;
}

const struct check check_mpi_gpu = {.conduct = conduct};
