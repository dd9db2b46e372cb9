/* What a profile and a baseline expect, copied beside the measurements that they apply to. */
#pragma once

#include "record/checks.h"

struct contract {
    char *name;
    struct fact gpus;
    struct fact pcie_width;
    struct fact pcie_generation;
    struct fact nvlinks;
    struct fact nics;
    struct fact nic_gbit_s;
    struct fact peer_gb_s;
    struct fact network_gb_s;
};

struct baseline {
    struct fact metrics[METRIC_COUNT];
};

extern const struct layout contract_layout, baseline_layout;
