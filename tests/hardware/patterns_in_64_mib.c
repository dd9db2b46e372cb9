/*
 * patterns-in-64-mib UUID: runs the memory-patterns check on so little memory that
 * compute-sanitizer gets through it in seconds, and prints what was measured.
 */
#include <stdio.h>

#include "base/status.h"
#include "checks/gpu/context.h"

static json_t *run(enum check_id check, const char *uuid)
{
    struct settings settings = {.memory_limit_bytes = 64 << 20};
    json_t *order = json_pack("{sisssoso}", "check", check, "uuid", uuid, "settings",
                              schema_encode(&settings_schema, &settings), "order", json_object());
    json_t *reply = context_task(order);
    json_decref(order);
    return reply;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return STATUS_USAGE;
    json_t *reply = run(CHECK_CONTEXT, argv[1]);
    if (!json_is_true(json_object_get(reply, "halt"))) {
        json_decref(reply);
        reply = run(CHECK_MEMORY_PATTERNS, argv[1]);
    }
    int status = json_dumpf(reply, stdout, JSON_COMPACT) == 0 ? STATUS_PASS : STATUS_FAIL;
    json_decref(reply);
    return status;
}
