#include "runtime/serve.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/status.h"
#include "host/affinity.h"
#include "runtime/call.h"
#include "runtime/channel.h"
#include "runtime/task.h"

static void (*idle_chore)(void);
static int idle_period_ms;

void worker_between_orders(void (*chore)(void), double period)
{
    idle_chore = chore;
    idle_period_ms = (int)(period * 1000);
}

static json_t *next_order(FILE *in)
{
    struct pollfd socket = {.fd = WORKER_SOCKET_FD, .events = POLLIN};
    while (idle_chore && poll(&socket, 1, idle_period_ms) == 0)
        idle_chore();
    char *line = NULL;
    json_t *order = getline(&line, &(size_t){0}, in) > 0 ? json_loads(line, 0, NULL) : NULL;
    free(line);
    return order;
}

_Noreturn void worker_serve(void)
{
    struct heartbeat *heartbeat =
        mmap(NULL, sizeof *heartbeat, PROT_READ | PROT_WRITE, MAP_SHARED, WORKER_HEARTBEAT_FD, 0);
    FILE *in = fdopen(WORKER_SOCKET_FD, "r"), *out = fdopen(WORKER_SOCKET_FD, "w");
    if (heartbeat == MAP_FAILED || !in || !out) {
        complain(WORKER_ARGUMENT " is not for use by hand");
        _exit(STATUS_USAGE);
    }
    call_report_to(heartbeat);

    /* If the rank died before this call, its end of the socket is closed, and we leave below. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (poll(&(struct pollfd){.fd = WORKER_SOCKET_FD}, 1, 0) > 0)
        _exit(STATUS_PASS);
    /* These go to a whole job. A worker that died of one before its rank would blame its GPU. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    prctl(PR_SET_NAME, "mgpu-worker");
    /* Dumping pinned memory is slow enough to make a crash look like a hang. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    affinity_widen();

    for (json_t *message; (message = next_order(in));) {
        const char *task = json_string_value(json_object_get(message, "task"));
        json_t *answer = task_run(task, json_object_get(message, "order"));
        if (!json_is_true(json_object_get(message, "aside"))) {
            json_dumpf(answer, out, JSON_COMPACT);
            fputc('\n', out);
            fflush(out);
        }
        json_decref(answer);
        json_decref(message);
    }
    /* The kernel frees a GPU's resources sooner than the libraries' exit handlers do. */
    _exit(STATUS_PASS);
}
