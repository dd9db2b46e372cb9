/* SKELETON */
#include "launch/launcher.h"

#include <stdlib.h>
#include <unistd.h>

#include "topo/affinity.h"

static int number(const char *name)
{
    return getenv(name) ? atoi(getenv(name)) : -1;
}

struct launcher launcher_detect(void)
{
    return (struct launcher){number("OMPI_COMM_WORLD_RANK"), number("OMPI_COMM_WORLD_SIZE"),
                             number("OMPI_COMM_WORLD_LOCAL_RANK"),
                             number("OMPI_COMM_WORLD_LOCAL_SIZE"), getenv("PMIX_RANK")};
}

char *launcher_host(void)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    return xstrdup(host);
}

bool launcher_on_login_node(void)
{
    return false;
}

void launcher_warn_before_mpi(const struct launcher *launcher)
{
    (void)launcher;
}

void launcher_describe(struct launch *launch)
{
    launch->whole_node = true;
}

void launcher_describe_rank(struct rank *rank)
{
    rank->cpus = affinity_current();
    rank->visible_devices = xstrdup(getenv("CUDA_VISIBLE_DEVICES"));
}
