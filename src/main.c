#include "app/commands.h"
#include "checks/worker_main.h"
#include "runtime/worker_server.h"

int main(int argc, char **argv)
{
    if (worker_server_wanted(argc, argv))
        worker_main(argc, argv);
    return commands_dispatch(argc, argv);
}
