/*
 * pair-on-one-gpu UUID: runs the peer and nccl checks between two workers on the same GPU, which
 * the product never pairs, and prints the node's record. So one card shows the real IPC and NCCL
 * paths.
 */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/status.h"
#include "checks/check.h"
#include "checks/node_run.h"
#include "runtime/channel.h"
#include "runtime/serve.h"

/* NCCL refuses two ranks on one GPU unless it takes them to be on different hosts. */
static struct worker_ref *start_worker(const char *uuid, const char *host)
{
    return pool_start_worker(0,
                             json_pack("{ssssssss}", "CUDA_VISIBLE_DEVICES", uuid, "NCCL_HOSTID",
                                       host, "NCCL_SOCKET_IFNAME", "lo", "NCCL_IB_DISABLE", "1"));
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return STATUS_USAGE;
    if (strcmp(argv[1], WORKER_ARGUMENT) == 0)
        worker_serve();

    /* The record tells GPUs apart by the text of their UUIDs, and CUDA by their value. */
    static struct gpu gpus[2];
    static struct rank rank;
    static struct node node = {.ranks = {&rank, 1}, .gpus = {gpus, 2}};
    gpus[0].uuid = argv[1];
    gpus[1].uuid = xstrdup(argv[1]);
    for (char *letter = gpus[1].uuid; *letter; letter++)
        *letter = (char)toupper(*letter);

    struct gpu_slot slots[] = {{.gpu = &gpus[0], .worker = start_worker(argv[1], "first")},
                               {.gpu = &gpus[1], .worker = start_worker(argv[1], "second")}};
    struct node_run run = {.node = &node, .slots = {slots, COUNT_OF(slots)}};
    run_on_all_gpus(&run, CHECK_CONTEXT, NULL);
    checks[CHECK_PEER]->on_leader(&run);
    checks[CHECK_NCCL]->on_leader(&run);
    json_t *record = schema_encode(&node_schema, &node);
    int status = json_dumpf(record, stdout, JSON_COMPACT) == 0 ? STATUS_PASS : STATUS_FAIL;
    json_decref(record);
    return status;
}
