#include "model/checks.h"

const struct check_info check_infos[CHECK_COUNT] = {
#define CHECK_ROW(id, code, ...) [id] = {__VA_ARGS__},
#include "model/check_table.h"
#undef CHECK_ROW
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
