/* Ranks that stop for good: at MPI's start, soon after it, or at its end. */
#include "preload/preload.h"

#include <dirent.h>
#include <limits.h>
#include <mpi.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FREEZE_SIGNAL (SIGRTMIN + 7)

enum {
    LONGEST_WAIT_MS = 20000
};

static bool befalls(int local_rank, const char *fault)
{
    const struct sim_node *node = sim_node();
    return node && sim_fault_at((struct sim_place){node->index, local_rank}, fault);
}

/* All of its threads, and again after the launcher's SIGCONT. */
static void freeze(int unused)
{
    (void)unused;
    for (;;)
        raise(SIGSTOP);
}

__attribute__((constructor)) static void prepare_to_freeze(void)
{
    if (befalls(sim_local_rank(), "freeze"))
        signal(FREEZE_SIGNAL, freeze);
}

static void name_marker(char path[PATH_MAX], int local_rank)
{
    snprintf(path, PATH_MAX, "%s/frozen-%d-%d", getenv("MGPU_SIM_DIR"), sim_node()->index,
             local_rank);
}

static pid_t parent_of(pid_t pid)
{
    char path[PATH_MAX];
    int parent = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *stat = REAL(fopen)(path, "r");
    if (stat && fscanf(stat, "%*d (%*[^)]) %*c %d", &parent) != 1)
        parent = 0;
    if (stat)
        fclose(stat);
    return parent;
}

/* From the rank's MPI worker. */
static void freeze_rank_and_workers(void)
{
    char marker[PATH_MAX];
    kill(getppid(), FREEZE_SIGNAL);
    DIR *processes = REAL(opendir)("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = atoi(entry->d_name);
        if (pid > 0 && pid != getpid() && parent_of(pid) == getppid())
            kill(pid, FREEZE_SIGNAL);
    }
    name_marker(marker, sim_local_rank());
    if (symlink(".", marker) != 0)
        perror(marker);
    freeze(0);
}

/* A node's checks do not wait for MPI. They are held here, so that the freeze always comes first.
 */
EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                       const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    bool held = strcmp(path, "/proc/self/exe") == 0 && (getenv("PMIX_RANK") || getenv("PMI_RANK"));
    for (int rank = 0; held && sim_node() && rank < sim_cluster()->ranks_per_node; rank++) {
        char marker[PATH_MAX];
        name_marker(marker, rank);
        for (int ms = 0; befalls(rank, "freeze") && ms < LONGEST_WAIT_MS; ms++, usleep(1000))
            if (REAL(access)(marker, F_OK) == 0)
                break;
    }
    return REAL(posix_spawn)(pid, path, file_actions, attrp, argv, envp);
}

EXPORT int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    if (befalls(sim_local_rank(), "freeze-at-start"))
        freeze(0);
    return REAL(MPI_Init_thread)(argc, argv, required, provided);
}

EXPORT int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    if (befalls(sim_local_rank(), "freeze"))
        freeze_rank_and_workers();
    return REAL(MPI_Iprobe)(source, tag, comm, flag, status);
}

EXPORT int MPI_Finalize(void)
{
    if (befalls(sim_local_rank(), "freeze-at-end"))
        freeze(0);
    return REAL(MPI_Finalize)();
}
