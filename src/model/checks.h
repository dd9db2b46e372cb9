/* The checks and the figures that they measure, by name. How they run is in checks/. */
#pragma once

#include <stdbool.h>

#include "model/schema.h"

enum level {
    LEVEL_QUICK,
    LEVEL_STANDARD,
    LEVEL_DEEP,
    LEVEL_ON_REQUEST, /* of a check that no level includes */
};

enum check_id {
    CHECK_STATE,
    CHECK_CONTEXT,
    CHECK_ALLOCATION,
    CHECK_IDENTITY,
    CHECK_VECTOR_ADD,
    CHECK_STRUCT_WRITE,
    CHECK_MEMORY_SWEEP,
    CHECK_MEMORY_BANDWIDTH,
    CHECK_HOST_BANDWIDTH,
    CHECK_LATENCY,
    CHECK_SM,
    CHECK_GEMM,
    CHECK_THREADS,
    CHECK_PEER,
    CHECK_NETWORK,
    CHECK_MEMORY_PATTERNS,
    CHECK_SUSTAINED,
    CHECK_NIC,
    CHECK_NCCL,
    CHECK_MPI_GPU,
    CHECK_BURN,
    CHECK_COUNT,
};

struct check_info {
    const char *name;
    enum level level; /* the first that includes it */
    bool of_node;     /* its result is the node's, not each GPU's */
    const char *summary;
};

extern const struct check_info check_infos[CHECK_COUNT];

enum metric_id {
    METRIC_MEMORY,
    METRIC_SWEEP,
    METRIC_H2D,
    METRIC_D2H,
    METRIC_BIDIRECTIONAL,
    METRIC_H2D_TOGETHER,
    METRIC_D2H_TOGETHER,
    METRIC_BIDIRECTIONAL_TOGETHER,
    METRIC_LAUNCH_LATENCY,
    METRIC_COPY_LATENCY,
    METRIC_GEMM_FP64,
    METRIC_GEMM_FP32,
    METRIC_GEMM_TF32,
    METRIC_GEMM_FP16,
    METRIC_GEMM_BF16,
    METRIC_GEMM_FP8,
    METRIC_SUSTAINED,
    METRIC_BURN,
    METRIC_PEER,
    METRIC_COUNT,
};

struct metric_info {
    const char *name; /* in JSON, ending in its unit */
    const char *label;
    const char *unit;
    enum check_id check;
    bool lower_is_better;
};

extern const struct metric_info metric_infos[METRIC_COUNT];

name_function level_name, check_name, metric_name;

/* Keeps the better of the two in *kept. */
void metric_keep_best(enum metric_id metric, struct fact *kept, struct fact measured);
