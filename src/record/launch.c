#include "record/launch.h"

static const struct field launch_fields[] = {
    FIELD(struct launch, launcher, "mpirun, srun or none"),
    FIELD(struct launch, job_id, "The scheduler's"),
    FIELD(struct launch, tasks, "How many processes the launcher started"),
    FIELD(struct launch, mpi_ranks, "How many of them MPI joined"),
    FIELD_SPARSE(struct launch, whole_node, "The job holds every GPU of the node"),
};
const struct layout launch_layout = LAYOUT(launch, launch_fields);

static const struct field cuda_device_fields[] = {
    FIELD(struct cuda_device, uuid, "Of the GPU or MIG slice"),
    FIELD(struct cuda_device, bus_id, "Its PCI address"),
    FIELD(struct cuda_device, name, "Its model"),
};
const struct layout cuda_device_layout = LAYOUT(cuda_device, cuda_device_fields);

static const struct field view_fields[] = {
    FIELD_LIST(struct view, devices, cuda_device_layout, "In CUDA's order"),
    FIELD_STRUCT(struct view, failure, failure_layout, "Why CUDA did not start"),
    FIELD(struct view, library, "The path of the libcuda that was loaded"),
    FIELD(struct view, driver_cuda, "The newest CUDA that it serves, as 1000 x major + 10 x minor"),
    FIELD(struct view, build_cuda, "The CUDA that mgpu-bench was built with, likewise"),
};
const struct layout view_layout = LAYOUT(view, view_fields);

static const struct field rank_fields[] = {
    FIELD(struct rank, rank, "In the job"),
    FIELD(struct rank, cpus, "Its binding as launched, in OS indexes"),
    FIELD(struct rank, gpu, "The GPU that it mapped itself to"),
    FIELD_SPARSE(struct rank, silent, "It stopped answering"),
    FIELD(struct rank, visible_devices, "CUDA_VISIBLE_DEVICES, if set"),
    FIELD(struct rank, device_order, "CUDA_DEVICE_ORDER, if set"),
    FIELD(struct rank, device_files, "The numbers of the /dev/nvidia files that it may open"),
    FIELD_STRUCT(struct rank, view, view_layout, "What CUDA shows it"),
};
const struct layout rank_layout = LAYOUT(rank, rank_fields);

static const struct field locality_fields[] = {
    FIELD(struct locality, cpus, "The CPUs next to it, in OS indexes"),
    FIELD(struct locality, uplink_sharers, "GPUs behind the same PCIe uplink, itself included"),
};
const struct layout locality_layout = LAYOUT(locality, locality_fields);
