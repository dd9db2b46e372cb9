#include "placement/launcher.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "base/variables.h"
#include "host/affinity.h"
#include "host/driver.h"
#include "host/ports.h"
#include "placement/slurm.h"

enum {
    LOW_MEMLOCK_BYTES = 64 << 20,
};

/* The first row that is set wins. Slurm's come after these: under mpirun they are its daemon's. */
static const struct {
    const char *name, *rank, *size, *local_rank, *local_size;
} conventions[] = {
    {"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"mpiexec", "MVP_COMM_WORLD_RANK", "MVP_COMM_WORLD_SIZE", "MVP_COMM_WORLD_LOCAL_RANK",
     "MVP_COMM_WORLD_LOCAL_SIZE"},
    {"mpiexec", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
     "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"mpiexec", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"mpiexec", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
    {NULL /* Cray's, which its srun sets too */, "PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK",
     "PMI_LOCAL_SIZE"},
};

static struct launcher read_slurm(void)
{
    return (struct launcher){.name = "srun",
                             .rank = variable_number("SLURM_PROCID"),
                             .size = variable_number("SLURM_STEP_NUM_TASKS"),
                             .local_rank = variable_number("SLURM_LOCALID"),
                             .local_size = slurm_count_at(getenv("SLURM_STEP_TASKS_PER_NODE"),
                                                          variable_number("SLURM_NODEID"))};
}

static struct launcher read_variables(void)
{
    for (size_t i = 0; i < COUNT_OF(conventions); i++)
        if (variable_number(conventions[i].local_rank) >= 0)
            return (struct launcher){
                .name = text_or(conventions[i].name, slurm_in_step() ? "srun" : "mpiexec"),
                .rank = variable_number(conventions[i].rank),
                .size = variable_number(conventions[i].size),
                .local_rank = variable_number(conventions[i].local_rank),
                .local_size = variable_number(conventions[i].local_size)};
    if (slurm_in_step())
        return read_slurm();
    int rank = variable_number(getenv("PMIX_RANK") ? "PMIX_RANK" : "PMI_RANK");
    return (struct launcher){.name = rank < 0 ? "none" : "mpiexec",
                             .rank = rank,
                             .size = rank < 0 ? -1 : variable_number("PMI_SIZE"),
                             .local_rank = -1,
                             .local_size = -1};
}

/* Open MPI up to 4 may be built with a component for each of the older PMI libraries. */
static bool open_mpi_has(const void *library_function, const char *component)
{
    Dl_info library;
    if (!dladdr(library_function, &library))
        return false;
    char *file = xstrdup(library.dli_fname);
    char *plug_in = xasprintf("%s/openmpi/mca_pmix_%s.so", dirname(file), component);
    char *built_in = xasprintf("mca_pmix_%s_component", component);
    bool found = access(plug_in, F_OK) == 0 || dlsym(RTLD_DEFAULT, built_in);
    free(built_in);
    free(plug_in);
    free(file);
    return found;
}

/* NULL if the MPI library is another. */
static const void *find_open_mpi(void)
{
    return dlsym(RTLD_DEFAULT, "ompi_mpi_init");
}

/* MPICH and its relatives speak PMI-2, unless they were linked to Cray's PMI or to PMIx. */
static const char *srun_plug_in(void)
{
    if (find_open_mpi())
        return "pmix";
    if (dlopen("libpals.so.0", RTLD_LAZY | RTLD_NOLOAD))
        return "cray_shasta";
    return dlopen("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD) ? "pmix" : "pmi2";
}

/* Other libraries start as a job of one rank where they find no server; Open MPI aborts. */
static bool mpi_can_start(void)
{
    const void *open_mpi = find_open_mpi();
    if (!open_mpi || getenv("PMIX_RANK"))
        return true;
    return open_mpi_has(open_mpi, "s1") || open_mpi_has(open_mpi, "cray") ||
           (getenv("PMI_FD") && open_mpi_has(open_mpi, "s2")) ||
           (getenv("FLUX_JOB_ID") && open_mpi_has(open_mpi, "flux"));
}

struct launcher launcher_detect(void)
{
    struct launcher launcher = read_variables();
    if (launcher.local_size <= launcher.local_rank)
        launcher.local_size = -1;
    /* The shell of srun --pty is one task, and may start MPI only once. */
    bool in_shell =
        text_equal(launcher.name, "srun") && launcher.size == 1 && getenv("SLURM_PTY_PORT");
    launcher.starts_mpi = !text_equal(launcher.name, "none") && !in_shell && mpi_can_start();
    return launcher;
}

char *launcher_host(void)
{
    return slurm_node_name();
}

bool launcher_on_login_node(void)
{
    return slurm_conf_path() && !slurm_on_job_node();
}

void launcher_warn_before_mpi(const struct launcher *launcher)
{
    struct rlimit memlock;
    if (launcher->rank > 0)
        return;
    if (!launcher->starts_mpi && launcher->size > 1)
        complain("MPI cannot join these %d tasks, so only the first runs. Use %s", launcher->size,
                 text_equal(launcher->name, "srun") ? "srun --mpi=pmix" : "Open MPI's mpirun");
    if (launcher->starts_mpi && getrlimit(RLIMIT_MEMLOCK, &memlock) == 0 &&
        memlock.rlim_cur < LOW_MEMLOCK_BYTES && ports_count_devices() > 0)
        complain("ulimit -l is %llu KiB on a node with RDMA devices. If MPI fails to start, "
                 "raise it: ulimit -l unlimited",
                 (unsigned long long)memlock.rlim_cur >> 10);
}

void launcher_describe(struct launch *launch)
{
    struct launcher launcher = launcher_detect();
    launch->launcher = xstrdup(launcher.name);
    launch->srun_plug_in = xstrdup(srun_plug_in());
    launch->tasks = launcher.size > 0 ? launcher.size : 1;
    slurm_describe(launch, text_equal(launcher.name, "srun"), launcher.local_size);
}

void launcher_describe_rank(struct rank *rank)
{
    struct bitset cpus = affinity_current();
    int threads = variable_first_number("OMP_NUM_THREADS");
    rank->cpus = bitset_list(&cpus);
    rank->omp_threads = threads > 0 ? threads : 0;
    rank->visible_devices = xstrdup(getenv("CUDA_VISIBLE_DEVICES"));
    rank->device_order = xstrdup(getenv("CUDA_DEVICE_ORDER"));
    rank->device_files = driver_openable_minors();
    rank->step_gpus = xstrdup(getenv("SLURM_STEP_GPUS"));
}
