/* SKELETON */
#include "cli/commands.h"
#include "cli/options.h"

int command_exec(int argc, char **argv)
{
    (void)argc;
    usage_error("%s is not written yet", argv[0]);
}
