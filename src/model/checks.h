/* The checks and the figures that they measure, by name. The checks' rows are in check_table.h. */
#pragma once

#include <stdbool.h>

#include "model/schema.h"

enum level {
    LEVEL_QUICK,
    LEVEL_STANDARD,
    LEVEL_DEEP,
    LEVEL_ON_REQUEST, /* of a check that no level includes */
};

/* Whose result it is. */
enum check_subject {
    SUBJECT_GPU,
    SUBJECT_NODE,
};

/* The schedule. Within a phase, checks run in the order of their rows. */
enum phase {
    PHASE_KERNELS,
    PHASE_TIMING, /* it ends with the second measurement of all that runs twice */
    PHASE_PEERS,
    PHASE_MEMORY,      /* after all timing: the driver scrubs freed memory in the background */
    PHASE_JOB,         /* the first that waits for other nodes */
    PHASE_NEW_WORKERS, /* it ends the GPUs' workers, and goes first if the job needs none */
    PHASE_PORTS,
    PHASE_LAST, /* it may cost MPI its worker, so all else is recorded and gathered first */
};

/* How long each call of a step may take. */
enum deadline {
    DEADLINE_STEP,
    DEADLINE_START,
    DEADLINE_NCCL,
};

enum {
    RUNS_HEAVY = 1 << 0,        /* only after a look for other users of the GPU */
    RUNS_TWICE = 1 << 1,        /* the second time on each GPU alone */
    RUNS_IN_BURN = 1 << 2,      /* --burn brings it along */
    RUNS_WITHOUT_GPUS = 1 << 3, /* it needs no GPU's worker */
};

enum check_id {
#define CHECK_ROW(id, ...) id,
#include "model/check_table.h"
#undef CHECK_ROW
    CHECK_COUNT,
};

struct check_info {
    const char *name;
    enum check_subject subject;
    enum level level; /* the first that includes it */
    enum phase phase;
    enum deadline deadline;
    unsigned runs; /* RUNS_... */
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
