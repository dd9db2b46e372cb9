#include "checks/link/rail.h"

#include <math.h>
#include <stdlib.h>

#include "checks/link/nccl_rank.h"
#include "checks/link/note.h"
#include "checks/link/operation.h"
#include "host/ports.h"
#include "runtime/event_loop.h"

enum {
    SAMPLES = 2
};

/* NCCL reads these once, so each port needs a process of its own. */
static json_t *pinned_environment(const struct rail *rail)
{
    json_t *environment = json_pack("{ssss+}", "CUDA_VISIBLE_DEVICES", rail->gpu->uuid,
                                    "NCCL_IB_HCA", "=", rail->port->name);
    /* NVLink can join nodes too, and would carry the traffic past the port. */
    json_object_set_new(environment, "NCCL_MNNVL_ENABLE", json_string("0"));
    /* With its default of two channels, one pair of ranks does not fill a fast port. */
    json_object_set_new(environment, "NCCL_NCHANNELS_PER_NET_PEER", json_string("8"));
    json_object_set_new(environment, "NCCL_MIN_NCHANNELS", json_string("8"));
    return environment;
}

static json_t *ask(const struct rail *rail, json_t *order)
{
    run_order_worker(rail->run, rail->worker, rail->gpu, CHECK_NIC, order);
    return nccl_rank_await(rail->worker);
}

/* True if the step passed. */
static bool perform(const struct rail *rail, json_t *order, struct result *result, double *seconds)
{
    json_t *answer = ask(rail, order);
    bool passed = note_add_result(answer, result) == OUTCOME_PASSED;
    *seconds = note_number(answer, "seconds");
    json_decref(answer);
    return passed;
}

static void skip_port(struct rdma_port *port, const struct result *cause)
{
    if (cause->outcome != OUTCOME_FAILED) {
        result_combine(&port->result, cause);
        return;
    }
    char *seen = failure_describe(&cause->failure);
    result_skip(&port->result, OUTCOME_NOT_RUN, "%s", seen);
    free(seen);
}

struct rail rail_open(struct node_run *run, struct rdma_port *port, struct gpu *gpu)
{
    struct rail rail = {.run = run, .port = port, .gpu = gpu};
    struct result start = {0};
    rail.worker = pool_start_worker(gpu->local_rank, pinned_environment(&rail));
    run_order_worker(run, rail.worker, gpu, CHECK_CONTEXT, NULL);
    json_t *answer = worker_await(rail.worker);
    if (note_add_result(answer, &start) != OUTCOME_FAILED) {
        json_decref(answer);
        schema_release(&result_schema, &start);
        answer = ask(&rail, json_pack("{si}", "step", NCCL_LOAD));
        note_add_result(answer, &start);
        nccl_rank_record_load(answer, &run->node->links);
        rail.room = note_int(answer, "room");
    }
    json_decref(answer);
    if (rail.room)
        port->gpu = xstrdup(gpu->uuid);
    else
        skip_port(port, &start);
    schema_release(&result_schema, &start);
    return rail;
}

/* Tells the partner, and gives what it says in turn; NULL if it is absent. Takes `note`. */
static json_t *confer(const struct match *match, json_t *note)
{
    team_tell_node(match->partner, "rail", note);
    return team_hear_node(match->partner, "rail");
}

/* Both ends stop together, so that neither waits out a deadline for one that has given up. */
static bool both_go_on(const struct match *match, bool passed)
{
    json_t *theirs = confer(match, json_pack("{sb}", "passed", passed));
    passed &= note_flag(theirs, "passed");
    json_decref(theirs);
    return passed;
}

/* Gives the bytes for each transfer, or 0. */
static int connect_ends(const struct rail *rail, const struct match *match, struct result *result)
{
    json_t *own = match->leads ? ask(rail, json_pack("{si}", "step", NCCL_NAME)) : json_object();
    bool ready = !worker_lost(rail->worker) && (!match->leads || json_object_get(own, "id"));
    json_object_set_new(own, "room", json_integer(ready ? rail->room : 0));
    json_t *theirs = confer(match, json_incref(own));
    int room = (int)fmin(note_int(own, "room"), note_int(theirs, "room"));
    if (room) {
        json_t *order = json_pack("{sisOsisi}", "step", NCCL_JOIN, "id",
                                  json_object_get(match->leads ? own : theirs, "id"), "rank",
                                  !match->leads, "ranks", 2);
        room = both_go_on(match, perform(rail, order, result, &(double){0})) ? room : 0;
    }
    json_decref(own);
    json_decref(theirs);
    return room;
}

static bool transfer(const struct rail *rail, const struct match *match, int bytes,
                     struct node_path *path)
{
    for (int turn = 0; turn < 2 * SAMPLES; turn++) {
        bool first_sends = turn % 2 == 0;
        double seconds;
        json_t *order = json_pack("{sisisisisi}", "step", NCCL_MEASURE, "kind",
                                  first_sends ? OPERATION_SEND_FIRST : OPERATION_SEND_SECOND,
                                  "share", bytes / 2 / (int)sizeof(uint32_t), "seed",
                                  match->number + turn, "room", bytes);
        if (!both_go_on(match, perform(rail, order, &path->result, &seconds)))
            return false;
        if (first_sends == match->leads && seconds > 0)
            metric_keep_best(METRIC_PEER, &path->gb_s, fact_of(bytes / seconds / 1e9));
    }
    return true;
}

/* Ends a path that has not failed as not run. Its figure, if any, is not this port's. */
static void discard(struct node_path *path, const char *reason)
{
    path->gb_s = (struct fact){0};
    if (path->result.outcome != OUTCOME_FAILED)
        result_skip(&path->result, OUTCOME_NOT_RUN, "%s", reason);
}

/* NCCL falls back to sockets without a word, so only the port's counter proves that it was used. */
static void confirm(const struct rail *rail, struct fact before, int bytes, struct node_path *path)
{
    struct rdma_port *port = rail->port;
    struct fact after = port_sent_bytes(port);
    if (!fact_known(before) || !fact_known(after)) {
        discard(path, "it has no byte counter to show that it was used");
        return;
    }
    double sent = fmax(after.value - before.value, 0);
    port->sent_bytes = fact_of(fact_or(port->sent_bytes, 0) + sent);
    if (sent < (double)bytes * SAMPLES * NCCL_WARM_UPS) {
        discard(path, "its byte counter shows that NCCL's traffic went another way");
        return;
    }
    path->transport = TRANSPORT_RDMA;
    path->carrier = xstrdup(port->name);
}

json_t *rail_play(struct rail *rail, const struct match *match)
{
    struct node_path path = {.nic = xstrdup(rail->port->name)};
    struct fact before = port_sent_bytes(rail->port);
    int bytes = connect_ends(rail, match, &path.result);
    if (bytes && transfer(rail, match, bytes, &path))
        confirm(rail, before, bytes, &path);
    else
        discard(&path, "NCCL could not finish at one of the two ends");
    json_decref(ask(rail, json_pack("{si}", "step", NCCL_LEAVE)));
    return match_record(match, &rail->run->node->links.paths, &path, rail->port);
}

void rail_close(struct rail *rail)
{
    if (rail->room)
        paths_conclude(&rail->run->node->links.paths, rail->port->name, &rail->port->result);
    if (rail->worker)
        worker_dismiss(rail->worker);
    pool_await_exits();
    *rail = (struct rail){0};
}
