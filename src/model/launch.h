/* How the ranks were started, and what each can reach. The fields' meanings are in launch.c. */
#pragma once

#include "model/result.h"

/* From a rank's CPUs to a GPU, nearest first. */
enum distance {
    DISTANCE_UNKNOWN, /* there is no GPU, or the node does not say where it is */
    DISTANCE_LOCAL,
    DISTANCE_SPREAD, /* some of the CPUs are local: the rank is unbound, or loosely bound */
    DISTANCE_SAME_SOCKET,
    DISTANCE_OTHER_SOCKET,
};

/* A job of several nodes, as MPI joined it. */
struct joined_job {
    char *id;
    int nodes;
    char *hosts;
};

struct launch {
    char *launcher;
    char *srun_plug_in;
    char *job_id;
    char *partition;
    int tasks;
    int mpi_ranks;
    struct joined_job joined;
    struct failure mpi_failure;
    int job_tasks;
    int job_nodes;
    char *job_gpus;
    int gpus_per_task;
    char *gpu_bind;
    struct fact gpus_granted;
    struct fact gpus_configured;
    bool whole_node;
    int cores;
    char *cpus;
    LIST(char *) sockets;
    LIST(char *) numa_nodes;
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
    int cores;
    char *core_cpus;
    int omp_threads;
    int gpus_reached;
    pci_address gpu;
    char *slice;
    enum distance distance;
    struct fact far_h2d_gb_s;
    pci_address default_gpu;
    enum distance default_distance;
    pci_address modulo_gpu;
    enum distance modulo_distance;
    LIST(pci_address) ungranted_gpus;
    bool silent;
    char *visible_devices;
    char *device_order;
    char *device_files;
    char *step_gpus;
    struct view view;
};

/* Where a GPU sits in its node. */
struct locality {
    char *cpus;
    int cores;
    struct fact socket;
    struct fact numa_node;
    struct fact uplink_sharers;
};

extern const struct schema joined_job_schema, launch_schema, cuda_device_schema, view_schema,
    rank_schema, locality_schema;
name_function distance_name;
