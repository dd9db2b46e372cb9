/* Faults that only the kernels' twins and the cuBLAS stand-in act out. */
#include "setup/part.h"

static const struct sim_fault_kind faults[] = {
    {"sms-unreached", SIM_ON_GPU, "2", 1, 1000, "no block is placed on that many SMs"},
    {"bad-gemm", SIM_ON_GPU, "3", 1, 1e9,
     "that one matrix product, counted from 1, has a wrong bit"},
    {0},
};

const struct sim_part sim_compute_part = {.faults = faults};
