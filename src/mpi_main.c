/* mgpu-bench-mpi: the worker that makes a rank's MPI calls, and the only program that links MPI. */
#include <unistd.h>

#include "base/status.h"
#include "checks/link/exchange_worker.h"
#include "runtime/mpi/library.h"

int main(int argc, char **argv)
{
    struct worker_server server;
    struct exchange_worker exchange = {.world = world_create(&server)};
    const struct message_handler handlers[] = {
        {&join_order_schema, &job_layout_schema, world_join, exchange.world},
        {&job_message_schema, NULL, world_send, exchange.world},
        {&leave_order_schema, NULL, world_leave, exchange.world},
        {&abort_order_schema, NULL, world_abort, exchange.world},
        {&device_order_schema, &result_schema, exchange_open_device, &exchange},
        {&exchange_order_schema, &exchange_answer_schema, exchange_run, &exchange},
        {&exchange_cancellation_schema, NULL, exchange_cancel, &exchange},
    };
    server = worker_server_open(argc, argv, handlers, COUNT_OF(handlers));

    struct mpi_library library = mpi_library_describe();
    worker_server_send(&server, message_pack(&mpi_library_schema, &library));
    if (!library.can_start)
        _exit(STATUS_PASS);
    schema_release(&mpi_library_schema, &library);
    world_serve(exchange.world);
}
