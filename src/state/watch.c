/* SKELETON */
#include "state/watch.h"

void watch_begin(struct rig *rig)
{
    (void)rig;
}

bool watch_may_open_early(const struct rig *rig)
{
    return rig;
}

void watch_reach_all(struct rig *rig)
{
    (void)rig;
}

void watch_neighbours(struct rig *rig)
{
    (void)rig;
}

void watch_sample(struct rig *rig, struct state_sample *samples)
{
    (void)rig, (void)samples;
}

void watch_end(struct rig *rig)
{
    (void)rig;
}

json_t *watch_task(const json_t *order)
{
    (void)order;
    return json_object();
}
