#include <string.h>

#include "checks/gpu/context.h"
#include "checks/link/links.h"
#include "checks/monitor/monitor.h"
#include "runtime/task.h"

extern const struct check check_context, check_allocation, check_identity, check_vector_add,
    check_struct_write, check_memory_sweep, check_memory_bandwidth, check_host_bandwidth,
    check_latency, check_sm, check_gemm, check_threads, check_peer, check_network,
    check_memory_patterns, check_sustained, check_nic, check_nccl, check_mpi_gpu, check_burn;

const struct check *const checks[CHECK_COUNT] = {
    [CHECK_STATE] =
        &(const struct check){0}, /* checks/monitor/monitor.h makes it, throughout the run */
    [CHECK_CONTEXT] = &check_context,
    [CHECK_ALLOCATION] = &check_allocation,
    [CHECK_IDENTITY] = &check_identity,
    [CHECK_VECTOR_ADD] = &check_vector_add,
    [CHECK_STRUCT_WRITE] = &check_struct_write,
    [CHECK_MEMORY_SWEEP] = &check_memory_sweep,
    [CHECK_MEMORY_BANDWIDTH] = &check_memory_bandwidth,
    [CHECK_HOST_BANDWIDTH] = &check_host_bandwidth,
    [CHECK_LATENCY] = &check_latency,
    [CHECK_SM] = &check_sm,
    [CHECK_GEMM] = &check_gemm,
    [CHECK_THREADS] = &check_threads,
    [CHECK_PEER] = &check_peer,
    [CHECK_NETWORK] = &check_network,
    [CHECK_MEMORY_PATTERNS] = &check_memory_patterns,
    [CHECK_SUSTAINED] = &check_sustained,
    [CHECK_NIC] = &check_nic,
    [CHECK_NCCL] = &check_nccl,
    [CHECK_MPI_GPU] = &check_mpi_gpu,
    [CHECK_BURN] = &check_burn,
};

static const struct task tasks[] = {
    {"scout", enumerator_task},
    {"check", context_task},
    {"watch", monitor_task},
    {"links", links_task},
};

json_t *task_run(const char *name, const json_t *order)
{
    for (size_t i = 0; name && i < COUNT_OF(tasks); i++)
        if (strcmp(tasks[i].name, name) == 0)
            return tasks[i].run(order);
    return json_object();
}
