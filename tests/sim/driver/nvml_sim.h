/* What the files of the stand-in libnvidia-ml share. */
#pragma once

/* The library exports what the header declares, and nothing else. */
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include "model/model.h"

struct nvmlDevice_st {
    struct sim_gpu *gpu;
    int slice; /* -1 for the whole GPU */
};

/* What any call about this GPU comes to before it does its own work. It may never return. */
nvmlReturn_t device_check(const struct nvmlDevice_st *device);

/* The same, then "not supported" unless `supported`. */
nvmlReturn_t device_offers(const struct nvmlDevice_st *device, bool supported);

/* Ends a call that has one answer. */
#define ANSWER_IF(device, supported, out, value)                \
    do {                                                        \
        nvmlReturn_t status = device_offers(device, supported); \
        if (status == NVML_SUCCESS)                             \
            *(out) = (value);                                   \
        return status;                                          \
    } while (0)
#define ANSWER(device, out, value) ANSWER_IF(device, true, out, value)

bool has_fault(const struct nvmlDevice_st *device, const char *name);
double fault_number(const struct nvmlDevice_st *device, const char *name, double otherwise);

nvmlPciInfo_t pci_info(const struct sim_pci *place);

/* A link that saves power while the GPU idles. */
bool is_resting(const struct nvmlDevice_st *device);

/* Gives false for a field that is not one of the NVLink or C2C fields that this GPU has. */
bool link_field(const struct nvmlDevice_st *device, const nvmlFieldValue_t *field,
                unsigned long long *value);
