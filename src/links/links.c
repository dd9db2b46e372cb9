/* SKELETON */
#include "links/links.h"

void links_begin(struct rig *rig)
{
    (void)rig;
}

void links_end(struct rig *rig)
{
    (void)rig;
}

void links_burn_round(struct rig *rig, bool last)
{
    (void)rig, (void)last;
}

json_t *links_task(const json_t *order)
{
    (void)order;
    return json_object();
}
