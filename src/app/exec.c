/* mgpu-bench exec: binds this rank, then becomes the program. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "app/commands.h"
#include "base/options.h"
#include "base/text.h"
#include "host/affinity.h"
#include "placement/claim.h"

/* As a shell gives them. */
enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

struct exec_request {
    bool all_visible, any_gpu, keep_cpus, verbose;
};

static const struct option_row rows[] = {
    {"all-visible", 0, NULL, option_flag, offsetof(struct exec_request, all_visible),
     "leave the job's other GPUs visible after its own, for GPU-aware MPI"},
    {"any-gpu", 0, NULL, option_flag, offsetof(struct exec_request, any_gpu),
     "choose among all granted GPUs, whatever CUDA_VISIBLE_DEVICES says"},
    {"keep-cpus", 0, NULL, option_flag, offsetof(struct exec_request, keep_cpus),
     "leave CPUs and memory as the launcher bound them"},
    {"verbose", 'v', NULL, option_flag, offsetof(struct exec_request, verbose),
     "print each rank's binding on standard error"},
};

static void bind_gpus(const struct node *node, const gpu_order *gpus)
{
    char *uuids = NULL;
    LIST_EACH(const size_t, index, *gpus)
        text_append(&uuids, ",", "%s", node->other_gpus.at[*index].uuid);
    setenv("CUDA_VISIBLE_DEVICES", text_or(uuids, ""), 1);
    free(uuids);
}

static void bind_cpus(const struct machine *machine, const struct bitset *cpus)
{
    if (affinity_set(cpus) != 0) {
        complain("cannot bind to the GPU's cores: %s; the binding stays", strerror(errno));
        return;
    }
    const struct domain *numa_node = domain_holding(&machine->numa_nodes, cpus);
    if (numa_node && machine->numa_nodes.count > 1)
        affinity_prefer_memory(numa_node->os_index);
    /* MVAPICH would bind again in MPI_Init. */
    if (getenv("MV2_COMM_WORLD_LOCAL_RANK"))
        setenv("MV2_ENABLE_AFFINITY", "0", 0);
    if (getenv("MVP_COMM_WORLD_LOCAL_RANK"))
        setenv("MVP_ENABLE_AFFINITY", "0", 0);
}

static void bind_ports(const struct mapping *mapping, const gpu_order *gpus)
{
    char *ports = mapping_ports(mapping, gpus);
    if (!ports)
        return;
    setenv("UCX_NET_DEVICES", ports, 0);
    text_set(&ports, "=%s", ports); /* else NCCL takes mlx5_1 as a prefix of mlx5_10 */
    setenv("NCCL_IB_HCA", ports, 0);
    free(ports);
}

static void print_binding(const struct launcher *launcher, const struct gpu *gpu)
{
    struct bitset bound = affinity_current();
    char *host = launcher_host(), *cpus = bitset_list(&bound);
    complain("%s local rank %d: GPU %s, CPUs %s, NIC %s", host,
             launcher->local_rank > 0 ? launcher->local_rank : 0, pci_format(gpu->bus_id).text,
             cpus, text_or(getenv("UCX_NET_DEVICES"), "none"));
    free(host);
    free(cpus);
}

static void go_without_gpu(const struct launcher *launcher, const struct node *node)
{
    bool none_granted = fact_or(node->launch.gpus_granted, 1) == 0;
    if (none_granted)
        bind_gpus(node, &(gpu_order){0});
    if (launcher->local_rank <= 0)
        complain("%s; the program runs unbound (mgpu-bench alone says more)",
                 none_granted ? "Slurm granted this job no GPU"
                              : "no GPU of this job can be found");
}

static void bind_rank(const struct exec_request *request)
{
    struct launcher launcher = launcher_detect();
    struct node node = {0};
    struct mapping mapping = mapping_here(&node, request->any_gpu);
    if (mapping.pool.count) {
        struct binding binding = claim_binding(&mapping, &launcher, request->any_gpu);
        if (!request->keep_cpus && bitset_count(&binding.cpus))
            bind_cpus(mapping.machine, &binding.cpus);
        bind_ports(&mapping, &binding.gpus);
        if (request->all_visible)
            claim_add_peers(&mapping, &binding);
        bind_gpus(&node, &binding.gpus);
        if (request->verbose)
            print_binding(&launcher, &node.other_gpus.at[binding.gpus.at[0]]);
        free(binding.gpus.at);
    } else {
        go_without_gpu(&launcher, &node);
    }
    mapping_release(&mapping);
    schema_release(&node_schema, &node);
}

int command_exec(int argc, char **argv)
{
    static const struct usage usage = {
        .command = "exec",
        .operands = "[--] PROGRAM [ARGUMENT]...",
        .summary = "Binds this rank to its GPU, cores, memory and RDMA NIC, then runs the program.",
        .stop_at_operand = true};
    struct exec_request request = {0};
    int program = options_parse(&usage, &OPTION_GROUP(rows, &request), 1, argc, argv);
    if (program == argc)
        usage_error("exec needs a program to run; see --help");
    bind_rank(&request);
    execvp(argv[program], argv + program);
    int cause = errno;
    complain("cannot run %s: %s", argv[program], strerror(cause));
    return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}
