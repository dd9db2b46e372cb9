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
    while (deputy < job->local_size && liveness_rank_silent(deputy))
        deputy++;
    if (deputy < job->local_size)
        team_post(job->local_ranks[deputy], "briefing", schema_encode(&node_schema, own));
}

void deputy_attend(struct node *own)
{
    for (json_t *note; (note = team_take(&(int){-1}, "briefing")); briefing = note)
        json_decref(briefing);
    if (inherited || !liveness_leading() || !json_array_size(json_object_get(briefing, "gpus")))
        return;
    schema_release(&node_schema, own);
    schema_decode(&node_schema, briefing, own, &(struct error){0});
    if (!own->finished)
        text_set(&own->interruption, "the rank that led it stopped answering");
    inherited = true;
}

bool deputy_inherited(void)
{
    return inherited;
}
