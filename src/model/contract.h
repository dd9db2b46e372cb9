/* What a profile, a baseline and earlier runs expect, kept beside the measurements. */
#pragma once

#include "model/metrics.h"
#include "model/settings.h"
#include "model/state.h"

/* What the profile asks of a node. An unread fact or NULL text asks nothing. */
struct contract {
    char *name;
    bool unmatched;
    bool unread;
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
    struct fact limits[METRIC_COUNT];
};

/* A GPU as the run given to --baseline saw it. */
struct baseline {
    bool found;
    char *driver;
    char *vbios;
    char *kernel;
    struct fact power_limit_w;
    struct fact metrics[GPU_METRIC_COUNT];
    struct fact counters[COUNTER_COUNT];
};

struct past_run {
    double started;
    double seconds;
    bool finished;
    bool passive;
    bool multi_node;
    struct settings settings;
};

struct past_gpu {
    char *uuid;
    pci_address bus_id;
};
typedef LIST(struct past_gpu) past_gpu_list;

struct history {
    LIST(struct past_run) runs;
    past_gpu_list departed;
    past_gpu_list baseline_only;
    LIST(struct shelved) shelved;
    bool wants_baseline;
    bool has_baseline;
};

extern const struct schema contract_schema, baseline_schema, history_schema;

/* Whether the run was given a baseline, and the node never learned what that says. */
bool history_lacks_baseline(const struct history *history);

/* Whether the text matches one of these shell patterns, parted by commas. NULL allows anything. */
bool contract_allows(const char *patterns, const char *text);

/* Of a GPU's name, less the size that a MIG slice's name ends in. */
size_t contract_model_length(const char *name);

bool contract_allows_model(const struct contract *contract, const char *name);
