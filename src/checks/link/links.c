#include "checks/link/links.h"

#include "checks/link/network.h"
#include "checks/link/peer.h"
#include "host/ports.h"
#include "runtime/mpi/job.h"
#include "runtime/mpi/wire.h"

void links_begin(struct rig *rig)
{
    struct links *links = &rig->node->links;
    ports_read(links);
    if (!job_get()->joined)
        return;
    links->index = job_get()->node;
    links->mpi_library = wire_library();
    links->device_mpi.claimed = wire_takes_device_buffers();
}

void links_burn_round(struct rig *rig, bool last)
{
    if (rig->node->settings.wanted[CHECK_PEER])
        peer_burn_round(rig);
    if (rig->node->settings.wanted[CHECK_NETWORK])
        network_burn_round(rig, last);
    ports_refresh(&rig->node->links);
}

void links_end(struct rig *rig)
{
    ports_refresh(&rig->node->links);
}
