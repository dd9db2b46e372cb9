/*
 * mpirun -np 2 mpi-pair: the network check's traffic between two ranks, wherever they are, in MB/s.
 * Like the last line of osu_bw, it is the mean over a fixed number of messages after a warm-up.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/status.h"
#include "checks/link/exchange.h"
#include "host/affinity.h"

enum {
    DEADLINE_S = 30,
    MESSAGES = 20 * 64, /* as many as osu_bw times */
};

int main(void)
{
    struct run_context context;
    run_context_init(&context, &(struct settings){0});
    job_start(&context, "../../" MPI_WORKER_PROGRAM, -1, -1);
    job_join(&context, &(struct join_order){.host = "", .local_rank = LEADER});
    job_await(&context);
    if (context.job.layout.size != 2)
        exit(STATUS_USAGE);

    int rank = context.job.layout.rank;
    struct bitset cpus = affinity_current();
    struct exchange_order order = {EXCHANGE_TIMED,     !rank,   1, !rank, DEADLINE_S, false,
                                   bitset_list(&cpus), MESSAGES};
    exchange_start(pool_mpi_worker(&context, LEADER), &order);
    struct node_path path = exchange_finish(pool_mpi_worker(&context, LEADER)).path;
    bool passed = path.result.outcome == OUTCOME_PASSED;
    if (passed && order.leads)
        printf("%d %.2f\n", EXCHANGE_MESSAGE_BYTES, path.gb_s.value * 1e3);
    exit(job_leave(&context, false, DEADLINE_S) && passed ? STATUS_PASS : STATUS_FAIL);
}
