#include <string.h>

#include "app/commands.h"
#include "runtime/channel.h"
#include "runtime/serve.h"

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], WORKER_ARGUMENT) == 0)
        worker_serve();
    return commands_dispatch(argc, argv);
}
