/* What a profile, a baseline and earlier runs expect, kept beside the measurements. */
#pragma once

#include "record/settings.h"

/* What the profile asks of a node. An unread fact or NULL text asks nothing. */
struct contract {
    char *name;
    bool unmatched;
    struct fact gpus;
    char *model;
    char *driver;
    char *vbios;
    char *kernel;
    struct fact pcie_width;
    struct fact pcie_generation;
    struct fact nvlinks;
    struct fact nics;
    struct fact nic_gbit_s;
    struct fact peer_gb_s;
    struct fact network_gb_s;
    struct fact limits[METRIC_COUNT];
};

struct counter {
    char *name;
    double count;
};

/* A GPU as the run given to --baseline saw it. */
struct baseline {
    char *replaced;
    char *driver;
    char *vbios;
    char *kernel;
    struct fact power_limit_w;
    struct fact metrics[METRIC_COUNT];
    LIST(struct counter) counters;
};

struct past_run {
    double started;
    double seconds;
    bool finished;
    bool passive;
    struct settings settings;
};

struct past_gpu {
    char *uuid;
    pci_address bus_id;
};

struct history {
    LIST(struct past_run) runs;
    LIST(struct past_gpu) vanished;
    LIST(struct past_gpu) baseline_only;
    bool not_in_baseline;
};

extern const struct layout contract_layout, baseline_layout, history_layout;
