/* The network check: MPI traffic from host memory, between the leaders of pairs of nodes. */
#include "checks/link/network.h"

#include <stdlib.h>

#include "base/clock.h"
#include "checks/check.h"
#include "checks/link/exchange.h"
#include "checks/link/nccl.h"
#include "checks/link/pair_schedule.h"
#include "host/affinity.h"
#include "host/ports.h"
#include "host/traffic.h"
#include "runtime/mpi/job.h"

enum {
    STANDARD_RETESTS = 64,
    DEEP_RETESTS = 512
};
/* Longer than it takes to learn that a node has fallen silent, which is no fault of the path. */
static const double PATIENCE = 2;

/* Memory on another socket slows a sound port, and where a launcher puts a rank varies. */
static void move_near(const struct rdma_port *port)
{
    char *cpus = port ? port_cpus(port) : NULL;
    if (cpus)
        affinity_move_to(cpus);
    free(cpus);
}

static json_t *serve(struct meeting *meeting, const json_t *order)
{
    if (!json_object_get(order, "partner"))
        return nccl_burn_serve(order);
    struct node *node = meeting->context;
    struct match match = match_from(order);
    struct exchange exchange = {
        .rank = job_get()->nodes[match.partner].first_rank,
        .node = match.partner,
        .number = match.number,
        .leads = match.leads,
        .deadline = PATIENCE * settings_step_deadline(&node->settings),
    };
    struct node_path path = {0};
    struct traffic traffic = traffic_start(&node->links);
    const struct rdma_port *port = NULL;
    if (exchange_greet(&exchange, &path.result) == 0) {
        port = traffic_busiest_port(&traffic);
        move_near(port);
        exchange_run(&exchange, &path);
    }
    traffic_stop(&traffic, exchange.sent_bytes, &path);
    return match_record(&match, &node->links.paths, &path, port);
}

static void chair_check(struct meeting *meeting)
{
    const struct node *node = meeting->context;
    struct tournament tournament = tournament_of_all(meeting);
    tournament.all_pairs = node->settings.level == LEVEL_DEEP;
    tournament.retest_limit = tournament.all_pairs ? DEEP_RETESTS : STANDARD_RETESTS;
    tournament_play(&tournament);
}

static void chair_burn(struct meeting *meeting)
{
    struct tournament tournament = tournament_of_all(meeting);
    tournament_play_next_round(&tournament);
    nccl_burn_chair(meeting);
}

static void attend(struct node *node, enum stage stage, void (*chair)(struct meeting *))
{
    double began = clock_now();
    /* A launcher may have pinned this rank to a core that others share. */
    struct bitset cpus = affinity_current();
    affinity_widen();
    meeting_attend(&(struct meeting){stage, chair, serve, node, {0}}, nccl_burn_card());
    affinity_set(&cpus);

    struct result *result = &node->checks[CHECK_NETWORK];
    result->seconds += clock_now() - began;
    paths_conclude(&node->links.paths, NULL, result);
}

static void on_leader(struct node_run *run)
{
    if (job_get()->node_count == 1)
        result_skip(&run->node->checks[CHECK_NETWORK], OUTCOME_NOT_APPLICABLE, "one node");
    else
        attend(run->node, STAGE_NETWORK, chair_check);
}

void network_burn_round(struct node_run *run, bool last)
{
    if (job_get()->node_count == 1)
        return;
    attend(run->node, STAGE_BURN, chair_burn);
    if (!last)
        return;
    nccl_burn_end();
    /* So that nodes which burn for longer do not wait for this one. */
    meeting_attend(&(struct meeting){.stage = STAGE_AFTER_BURN}, NULL);
}

const struct check check_network = {.on_leader = on_leader};
