/* A GPU as NVML and /sys show it. The fields' meanings are in state.c. */
#pragma once

#include "record/result.h"

struct pcie_link {
    struct fact generation;
    struct fact width;
    struct fact max_generation;
    struct fact max_width;
};

/* One point of a burn-in curve. */
struct state_sample {
    double at_s;
    struct fact power_w;
    struct fact temperature_c;
    struct fact sm_clock_mhz;
    struct fact tflop_s;
};

struct device_state {
    struct fact nvml_index;
    struct fact minor;
    char *vbios;
    struct fact ecc_enabled;
    struct fact power_limit_w;
    bool coherent_host_link;
    struct pcie_link pcie;
    struct fact nvlinks_active;
    struct fact nvlink_gb_s;
    struct fact nvlink_errors;
    struct fact nvlink_errors_grown;
    bool on_nvswitch;
};

extern const struct layout pcie_link_layout, state_sample_layout, device_state_layout;
