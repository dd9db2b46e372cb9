#include "checks/link/links.h"

#include "checks/link/network.h"
#include "checks/link/peer.h"
#include "host/ports.h"
#include "runtime/mpi/job.h"
#include "runtime/mpi/wire.h"

void links_begin(struct node_run *run)
{
    struct links *links = &run->node->links;
    ports_read(links);
    if (!job_get()->joined)
        return;
    links->index = job_get()->node;
    links->mpi_library = wire_library();
    links->device_mpi.claimed = wire_takes_device_buffers();
}

void links_burn_round(struct node_run *run, bool last)
{
    if (run->node->settings.wanted[CHECK_PEER])
        peer_burn_round(run);
    if (run->node->settings.wanted[CHECK_NETWORK])
        network_burn_round(run, last);
    ports_refresh(&run->node->links);
}

void links_end(struct node_run *run)
{
    ports_refresh(&run->node->links);
}
