/* SKELETON */
#include "checks/load.h"

#include "checks/bench.h"

int load_run(struct bench *bench, const json_t *order, json_t *answer)
{
    (void)order, (void)answer;
    result_skip(&bench->measured.result, OUTCOME_NOT_RUN, "not written yet");
    return 0;
}
