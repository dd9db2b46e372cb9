/*
 * mpirun -np 2 mpi-pair: the network check's traffic between two ranks, wherever they are, in MB/s.
 * Like the last line of osu_bw, it is the mean over a fixed number of messages after a warm-up.
 */
#include <stdio.h>

#include "base/status.h"
#include "checks/link/exchange.h"
#include "runtime/mpi/job.h"

enum {
    DEADLINE_S = 30,
    MESSAGES = 20 * 64, /* as many as osu_bw times */
};

int main(void)
{
    job_join("");
    const struct job *job = job_get();
    struct exchange exchange = {
        .rank = !job->rank, .leads = !job->rank, .deadline = DEADLINE_S, .mean_of = MESSAGES};
    struct node_path path = {0};
    if (job->size == 2)
        exchange_run(&exchange, &path);
    bool passed = path.result.outcome == OUTCOME_PASSED;
    if (passed && exchange.leads)
        printf("%d %.2f\n", EXCHANGE_MESSAGE_BYTES, path.gb_s.value * 1e3);
    job_leave();
    return passed ? STATUS_PASS : STATUS_FAIL;
}
