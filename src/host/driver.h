/* The NVIDIA kernel driver's files in /proc and /dev. Reading them wakes no idle GPU. */
#pragma once

#include "model/system.h"

struct driver_gpu {
    char *name;
    char *uuid;        /* NULL until the driver has started the GPU once */
    struct fact minor; /* the N of /dev/nvidiaN */
    bool excluded;     /* by the module's options */
};

/* The GPUs that the driver is bound to, in PCI order. */
address_list driver_list_gpus(void);

/* Empty for a GPU that the driver does not know. It takes the driver's lock, so it may hang. */
struct driver_gpu driver_read_gpu(pci_address bus_id);
void driver_gpu_release(struct driver_gpu *gpu);

enum {
    DRIVER_ANY_GPU = -1
};

bool driver_has_mig_instances(int minor);

/* Whether the file's permissions and the device cgroup let this process open /dev/nvidiaN. */
bool driver_may_open(int minor);

/* Each such N, as "0-3", or NULL if there is none. The caller frees it. */
char *driver_openable_minors(void);

/* A device file that CUDA needs and may not open, with the reason, or NULL. The caller frees it. */
char *driver_denied_file(void);

/* The simulator marks the driver's version, so that no report passes for a real one. */
bool driver_is_simulated(void);
