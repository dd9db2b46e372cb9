/* Faults that only the kernels' twins and the cuBLAS stand-in act out. */
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "setup/part.h"

static const struct sim_fault_kind faults[] = {
    {"sms-unreached", SIM_ON_GPU, "2", 1, 1000, "no block is placed on that many SMs"},
    {"bad-gemm", SIM_ON_GPU, "3", 1, 1e9,
     "that one matrix product, counted from 1, has a wrong bit"},
    {"cublas-lacks", SIM_ON_GPU, "8", 8, 64, "cuBLAS has no code for numbers of this many bits"},
    {"trace-sweeps", SIM_ON_GPU, NULL, 0, 0, "its memory passes and pauses are listed on stderr"},
    {"no-cublas", SIM_ON_NODE, NULL, 0, 0, "cuBLAS is not installed"},
    {0},
};

static void prepare(struct sim_node *node)
{
    if (!sim_node_fault(node, "no-cublas"))
        return;
    glob_t found = {0};
    char *pattern = xasprintf("%s/usr/lib64/libcublas*", node->root);
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    free(pattern);
}

const struct sim_part sim_compute_part = {faults, prepare};
