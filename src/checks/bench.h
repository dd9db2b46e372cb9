/* A worker's GPU, and what its checks share. */
#pragma once

#include "checks/check.h"
#include "checks/measured.h"
#include "gpu/cuda.h"
#include "record/settings.h"

struct bench {
    char *uuid;
    struct settings settings;
    struct measured measured;
    /* Set by the context check. */
    CUdevice device;
    CUcontext context;
    CUstream stream;
};

/* Task "check": runs one order of one check. */
json_t *bench_task(const json_t *order);
