#include "links/links.h"

#include "links/network.h"
#include "links/peer.h"
#include "links/ports.h"
#include "mpi/job.h"
#include "mpi/wire.h"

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

/* A burn drives the links unless --skip names them; `--only burn` names nothing else. */
static bool burns(const struct settings *settings, enum check_id check)
{
    return settings->wanted[CHECK_BURN] && (settings->wanted[check] || settings->named[CHECK_BURN]);
}

void links_burn_round(struct rig *rig, bool last)
{
    if (burns(&rig->node->settings, CHECK_PEER))
        peer_burn_round(rig);
    if (burns(&rig->node->settings, CHECK_NETWORK))
        network_burn_round(rig, last);
    ports_refresh(&rig->node->links);
}

void links_end(struct rig *rig)
{
    ports_refresh(&rig->node->links);
}

json_t *links_task(const json_t *order)
{
    (void)order;
    return json_object();
}
