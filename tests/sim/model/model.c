#include "model/model.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static struct sim_cluster *cluster;
static struct sim_node *this_node;
static int model_fd = -1;

static void attach(void)
{
    const char *folder = getenv("MGPU_SIM_DIR"), *node = getenv("MGPU_SIM_NODE");
    if (!folder)
        return;
    char path[SIM_PATH + 16];
    snprintf(path, sizeof path, "%s/model", folder);
    model_fd = open(path, O_RDWR | O_CLOEXEC);
    off_t size = lseek(model_fd, 0, SEEK_END);
    cluster = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, model_fd, 0);
    if (cluster == MAP_FAILED || cluster->node_size != sizeof(struct sim_node)) {
        fprintf(stderr, "simulate: %s is missing, or is from another build\n", path);
        _exit(2);
    }
    if (node && (unsigned)atoi(node) < (unsigned)cluster->node_count)
        this_node = &cluster->nodes[atoi(node)];
}

struct sim_cluster *sim_cluster(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, attach);
    return cluster;
}

struct sim_node *sim_node(void)
{
    sim_cluster();
    return this_node;
}

int sim_local_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                        "SLURM_LOCALID", NULL};
    for (const char *const *name = names; *name; name++) {
        const char *value = getenv(*name);
        if (value)
            return abs(atoi(value));
    }
    return 0;
}

bool sim_parse_cpus(const char *list, cpu_set_t *cpus)
{
    CPU_ZERO(cpus);
    for (char *end; isdigit((unsigned char)*list); list = end + 1) {
        unsigned long first = strtoul(list, &end, 10), last = first;
        if (*end == '-' && isdigit((unsigned char)end[1]))
            last = strtoul(end + 1, &end, 10);
        if (last < first || last >= CPU_SETSIZE)
            return false;
        while (first <= last)
            CPU_SET(first++, cpus);
        if (*end != ',')
            return !*end;
    }
    return false;
}

double sim_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void sim_hang(void)
{
    for (;;)
        pause();
}

/* A lock on a byte of the file, since the kernel frees that when its holder is killed. */
static void set_lock(const void *part, short type)
{
    struct flock byte = {.l_type = type,
                         .l_whence = SEEK_SET,
                         .l_start = (const char *)part - (const char *)sim_cluster(),
                         .l_len = 1};
    while (fcntl(model_fd, F_SETLKW, &byte) < 0 && errno == EINTR)
        continue;
}

void sim_lock(const void *part)
{
    set_lock(part, F_WRLCK);
}

void sim_unlock(const void *part)
{
    set_lock(part, F_UNLCK);
}
