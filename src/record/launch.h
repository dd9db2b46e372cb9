/* How the ranks were started, and what each can reach. The fields' meanings are in launch.c. */
#pragma once

#include "record/result.h"

struct launch {
    char *launcher;
    char *job_id;
    int tasks;
    int mpi_ranks;
    bool whole_node;
};

/* A device as a CUDA program numbers it. */
struct cuda_device {
    char *uuid;
    pci_address bus_id;
    char *name;
};

/* What CUDA showed a process with one rank's environment. */
struct view {
    LIST(struct cuda_device) devices;
    struct failure failure;
    char *library;
    struct fact driver_cuda;
    struct fact build_cuda;
};

struct rank {
    int rank;
    char *cpus;
    pci_address gpu;
    bool silent;
    char *visible_devices;
    char *device_order;
    char *device_files;
    struct view view;
};

/* Where a GPU sits in its node. */
struct locality {
    char *cpus;
    struct fact uplink_sharers;
};

extern const struct layout launch_layout, cuda_device_layout, view_layout, rank_layout,
    locality_layout;
