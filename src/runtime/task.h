/* What a worker can be told to do. */
#pragma once

#include <jansson.h>

struct task {
    const char *name;
    /* Gives a JSON object as its answer. State that outlasts the order is static in its module. */
    json_t *(*run)(const json_t *order);
};

/* Runs the task of that name. The table is in checks/table.c. */
json_t *task_run(const char *name, const json_t *order);
