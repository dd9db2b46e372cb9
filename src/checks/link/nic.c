/*
 * The nic check: every RDMA port against the ports of the same name on other nodes, as many fabrics
 * join only those. One name at a time, so that each figure and each counter has one cause.
 */
#include "base/clock.h"
#include "checks/link/nccl_rank.h"
#include "checks/link/note.h"
#include "checks/link/rail.h"
#include "placement/assign.h"
#include "runtime/mpi/job.h"

enum {
    RETESTS_PER_RAIL = 32
};

struct context {
    struct node_run *run;
    struct rail rail;
};

/* No other GPU stands in for the nearest: from farther away a sound port would look slow. */
static struct gpu *driver_of(const struct node_run *run, const struct rdma_port *port)
{
    struct gpu *gpu = assign_gpu_to_nic(run->node, port->bus_id);
    LIST_EACH(const struct gpu_slot, slot, run->slots)
        if (slot->gpu == gpu && !slot->halted && !gpu->parent_uuid)
            return gpu;
    return NULL;
}

static json_t *serve(struct meeting *meeting, const json_t *order)
{
    struct context *context = meeting->context;
    if (json_object_get(order, "partner")) {
        struct match match = match_from(order);
        return rail_play(&context->rail, &match);
    }
    rail_close(&context->rail);
    struct rdma_port *port = links_find_port(&context->run->node->links, note_text(order, "open"));
    if (port && port->result.outcome == OUTCOME_NONE)
        context->rail = rail_open(context->run, port, driver_of(context->run, port));
    return json_pack("{sb}", "ready", context->rail.room > 0);
}

static void play_rail(struct meeting *meeting, const char *name)
{
    struct tournament tournament = {.meeting = meeting, .retest_limit = RETESTS_PER_RAIL};
    meeting_ask_all(meeting, json_pack("{ss}", "open", name));
    LIST_EACH(struct member, member, meeting->members)
        if (note_flag(member->answer, "ready"))
            *LIST_ADD(tournament.players) = member;
    tournament_play(&tournament);
}

static void chair(struct meeting *meeting)
{
    json_t *holders = json_object(), *count;
    const char *name;
    LIST_EACH(const struct member, member, meeting->members)
        json_object_foreach(member->card, name, count)
            json_object_set_new(holders, name, json_integer(note_int(holders, name) + 1));
    json_object_foreach(holders, name, count)
        if (json_integer_value(count) > 1)
            play_rail(meeting, name);
    json_decref(holders);
}

/* The names of the ports to drive. The others get their result here. */
static json_t *choose_ports(const struct node_run *run)
{
    json_t *names = json_object();
    LIST_EACH(struct rdma_port, port, run->node->links.ports) {
        if (!port->active)
            result_skip(&port->result, OUTCOME_NOT_APPLICABLE, "the port is down");
        else if (job_get()->node_count == 1)
            result_skip(&port->result, OUTCOME_NOT_APPLICABLE, "one node");
        else if (!driver_of(run, port))
            result_skip(&port->result, OUTCOME_NOT_RUN, "its nearest GPU cannot drive it");
        else
            json_object_set_new(names, port->name, json_true());
    }
    return names;
}

/* In exclusive-process mode they would keep the ports' workers off the GPUs. */
static void conclude(struct node *node)
{
    struct result *result = &node->checks[CHECK_NIC];
    LIST_EACH(struct rdma_port, port, node->links.ports) {
        if (port->result.outcome == OUTCOME_NONE)
            result_skip(&port->result, OUTCOME_NOT_RUN,
                        "no other node could drive a port of this name");
        /* Whoever asks for the deep level counts on every active port having been driven. */
        if (port->result.outcome == OUTCOME_UNAVAILABLE)
            port->result.outcome = OUTCOME_NOT_RUN;
        result_combine(result, &port->result);
    }
    if (result->outcome == OUTCOME_NONE)
        result_skip(result, OUTCOME_NOT_APPLICABLE, "no RDMA port");
}

static void on_leader(struct node_run *run)
{
    double began = clock_now();
    struct context context = {.run = run};
    json_t *names = choose_ports(run);
    if (json_object_size(names)) {
        run_dismiss_workers(run);
        pool_await_exits();
    }
    meeting_attend(&(struct meeting){STAGE_NIC, chair, serve, &context, {0}}, names);
    rail_close(&context.rail);
    conclude(run->node);
    run->node->checks[CHECK_NIC].seconds = clock_now() - began;
}

const struct check check_nic = {.on_worker = nccl_rank_run, .on_leader = on_leader, .heavy = true};
