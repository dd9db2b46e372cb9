#include "model/checks.h"

const struct check_info check_infos[CHECK_COUNT] = {
    [CHECK_STATE] = {"state", LEVEL_QUICK, false,
                     "ECC, Xids, clocks, power and links, before, under and after the load"},
    [CHECK_CONTEXT] = {"context", LEVEL_QUICK, false, "opens the GPU and loads the kernels"},
    [CHECK_ALLOCATION] = {"allocation", LEVEL_QUICK, false, "from 20 bytes to all free memory"},
    [CHECK_IDENTITY] = {"identity", LEVEL_QUICK, false,
                        "the kernel runs on the device that the host chose"},
    [CHECK_VECTOR_ADD] = {"vector-add", LEVEL_QUICK, false, "small and large, every element"},
    [CHECK_STRUCT_WRITE] = {"struct-write", LEVEL_QUICK, false,
                            "catches a kernel that silently never ran"},
    [CHECK_MEMORY_SWEEP] = {"memory-sweep", LEVEL_STANDARD, false,
                            "8 address-dependent patterns over all free memory"},
    [CHECK_MEMORY_BANDWIDTH] = {"memory-bandwidth", LEVEL_STANDARD, false,
                                "device memory, by verified vector add"},
    [CHECK_HOST_BANDWIDTH] = {"host-bandwidth", LEVEL_STANDARD, false,
                              "verified host copies, each GPU alone and all together"},
    [CHECK_LATENCY] = {"latency", LEVEL_STANDARD, false, "of a launch and of a small copy"},
    [CHECK_SM] = {"sm", LEVEL_STANDARD, false, "known answers on every SM, bit for bit"},
    [CHECK_GEMM] = {"gemm", LEVEL_STANDARD, false,
                    "cuBLAS, timed and bit for bit; every precision at the deep level"},
    [CHECK_THREADS] = {"threads", LEVEL_STANDARD, false,
                       "a thread per GPU, one for all GPUs, and four on one GPU"},
    [CHECK_PEER] = {"peer", LEVEL_STANDARD, false, "verified copies between all pairs of GPUs"},
    [CHECK_NETWORK] = {"network", LEVEL_STANDARD, true,
                       "verified MPI traffic with two partners; all nodes at the deep level"},
    [CHECK_MEMORY_PATTERNS] = {"memory-patterns", LEVEL_DEEP, false,
                               "walking bits, inversions, block move, modulo, random, retention"},
    [CHECK_SUSTAINED] = {"sustained", LEVEL_DEEP, false, "verified full load on all GPUs together"},
    [CHECK_NIC] = {"nic", LEVEL_DEEP, true, "every RDMA port, from its nearest GPU"},
    [CHECK_NCCL] = {"nccl", LEVEL_DEEP, true, "verified collectives in the node and the job"},
    [CHECK_MPI_GPU] = {"mpi-gpu", LEVEL_DEEP, true, "MPI on device buffers"},
    [CHECK_BURN] = {"burn", LEVEL_ON_REQUEST, false, "verified full load for as long as --burn"},
};

const struct metric_info metric_infos[METRIC_COUNT] = {
    [METRIC_MEMORY] = {"memory_gb_s", "Memory", "GB/s", CHECK_MEMORY_BANDWIDTH, false},
    [METRIC_SWEEP] = {"sweep_gb_s", "Memory sweep", "GB/s", CHECK_MEMORY_SWEEP, false},
    [METRIC_H2D] = {"h2d_gb_s", "Host to GPU", "GB/s", CHECK_HOST_BANDWIDTH, false},
    [METRIC_D2H] = {"d2h_gb_s", "GPU to host", "GB/s", CHECK_HOST_BANDWIDTH, false},
    [METRIC_BIDIRECTIONAL] = {"bidirectional_gb_s", "Both ways", "GB/s", CHECK_HOST_BANDWIDTH,
                              false},
    [METRIC_H2D_TOGETHER] = {"h2d_together_gb_s", "Host to all GPUs", "GB/s", CHECK_HOST_BANDWIDTH,
                             false},
    [METRIC_D2H_TOGETHER] = {"d2h_together_gb_s", "All GPUs to host", "GB/s", CHECK_HOST_BANDWIDTH,
                             false},
    [METRIC_BIDIRECTIONAL_TOGETHER] = {"bidirectional_together_gb_s", "All both ways", "GB/s",
                                       CHECK_HOST_BANDWIDTH, false},
    [METRIC_LAUNCH_LATENCY] = {"launch_latency_us", "Launch", "us", CHECK_LATENCY, true},
    [METRIC_COPY_LATENCY] = {"copy_latency_us", "Small copy", "us", CHECK_LATENCY, true},
    [METRIC_GEMM_FP64] = {"gemm_fp64_tflop_s", "GEMM fp64", "TFLOP/s", CHECK_GEMM, false},
    [METRIC_GEMM_FP32] = {"gemm_fp32_tflop_s", "GEMM fp32", "TFLOP/s", CHECK_GEMM, false},
    [METRIC_GEMM_TF32] = {"gemm_tf32_tflop_s", "GEMM tf32", "TFLOP/s", CHECK_GEMM, false},
    [METRIC_GEMM_FP16] = {"gemm_fp16_tflop_s", "GEMM fp16", "TFLOP/s", CHECK_GEMM, false},
    [METRIC_GEMM_BF16] = {"gemm_bf16_tflop_s", "GEMM bf16", "TFLOP/s", CHECK_GEMM, false},
    [METRIC_GEMM_FP8] = {"gemm_fp8_tflop_s", "GEMM fp8", "TFLOP/s", CHECK_GEMM, false},
    [METRIC_SUSTAINED] = {"sustained_tflop_s", "Sustained", "TFLOP/s", CHECK_SUSTAINED, false},
    [METRIC_BURN] = {"burn_tflop_s", "Burn", "TFLOP/s", CHECK_BURN, false},
    [METRIC_PEER] = {"peer_gb_s", "GPU to GPU", "GB/s", CHECK_PEER, false},
};

const char *level_name(int value)
{
    static const char *const names[] = {"quick", "standard", "deep"};
    return NAME_AT(names, value);
}

const char *check_name(int value)
{
    return (unsigned)value < CHECK_COUNT ? check_infos[value].name : NULL;
}

const char *metric_name(int value)
{
    return (unsigned)value < METRIC_COUNT ? metric_infos[value].name : NULL;
}

void metric_keep_best(enum metric_id metric, struct fact *kept, struct fact measured)
{
    if (measured.kind == FACT_UNREAD || (fact_known(*kept) && !fact_known(measured)))
        return;
    bool better = metric_infos[metric].lower_is_better ? measured.value < kept->value
                                                       : measured.value > kept->value;
    if (better || !fact_known(*kept))
        *kept = measured;
}
