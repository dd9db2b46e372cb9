/*
 * patterns-in-64-mib UUID: runs the memory-patterns check on so little memory that
 * compute-sanitizer gets through it in seconds, and prints what was measured.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/status.h"
#include "checks/gpu/context.h"

int main(int argc, char **argv)
{
    if (argc != 2)
        return STATUS_USAGE;
    struct check_context context = {0};
    struct check_order order = {
        .check = CHECK_CONTEXT,
        .setup = {.uuid = argv[1], .settings.memory_limit_bytes = 64 << 20}};
    struct measured measured = {0};
    context_run_check(&context, &order, &measured);
    if (!measured.halt) {
        schema_release(&measured_schema, &measured);
        order.check = CHECK_MEMORY_PATTERNS;
        context_run_check(&context, &order, &measured);
    }
    json_t *reply = schema_encode(&measured_schema, &measured);
    exit(json_dumpf(reply, stdout, JSON_COMPACT) == 0 ? STATUS_PASS : STATUS_FAIL);
}
