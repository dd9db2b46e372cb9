#include "app/deputy.h"

#include "runtime/event_loop.h"
#include "runtime/liveness.h"
#include "runtime/mpi/job.h"

static json_t *briefing;
static bool inherited;

void deputy_brief(const struct node *own)
{
    const struct job *job = job_get();
    int deputy = job->local_rank + 1;
    while (deputy < job->local_size && roster_rank_silent(deputy))
        deputy++;
    if (deputy < job->local_size)
        team_post(job->local_ranks[deputy], "briefing", layout_encode(&node_layout, own));
}

void deputy_attend(struct node *own)
{
    for (json_t *note; (note = team_take(&(int){-1}, "briefing")); briefing = note)
        json_decref(briefing);
    if (inherited || !roster_leading() || !json_array_size(json_object_get(briefing, "gpus")))
        return;
    layout_release(&node_layout, own);
    layout_decode(&node_layout, briefing, own, &(struct error){0});
    if (!own->finished)
        text_set(&own->interruption, "the rank that led it stopped answering");
    inherited = true;
}

bool deputy_inherited(void)
{
    return inherited;
}
