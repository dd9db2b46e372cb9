#include "runtime/worker_server.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/status.h"
#include "base/variables.h"
#include "runtime/stop_signals.h"
#include "runtime/worker_process.h"

bool worker_server_wanted(int argc, char **argv)
{
    return argc > 1 && strcmp(argv[1], WORKER_ARGUMENT) == 0;
}

struct worker_server worker_server_open(int argc, char **argv,
                                        const struct message_handler *handlers,
                                        size_t handler_count)
{
    void *shared = MAP_FAILED;
    if (worker_server_wanted(argc, argv) && argc == 4)
        shared = mmap(NULL, sizeof(struct heartbeat), PROT_READ | PROT_WRITE, MAP_SHARED,
                      number_parse(argv[3]), 0);
    if (shared == MAP_FAILED) {
        complain("workers are started by mgpu-bench, not by hand");
        _exit(STATUS_USAGE);
    }
    struct worker_server server = {channel_open(number_parse(argv[2])), shared, handlers,
                                   handler_count};
    call_report_to(server.heartbeat);

    /* If the rank died before this call, its end of the socket is closed already. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (poll(&(struct pollfd){.fd = server.channel.fd}, 1, 0) > 0)
        _exit(STATUS_PASS);
    /* They go to a whole job. A worker that died of one before its rank would blame its GPU. */
    stop_signals_ignore();
    /* Dumping pinned memory is slow enough to make a crash look like a hang. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    return server;
}

void worker_server_send(struct worker_server *server, json_t *message)
{
    channel_send(&server->channel, message);
    while (!channel_flush(&server->channel))
        poll(&(struct pollfd){server->channel.fd, POLLOUT, 0}, 1, -1);
}

bool worker_server_serve(struct worker_server *server, double seconds)
{
    json_t *order = channel_receive(&server->channel);
    if (!order && seconds > 0 && channel_live(&server->channel)) {
        poll_list fds = {0};
        channel_watch(&server->channel, &fds);
        poll_list_sleep(&fds, seconds);
        order = channel_receive(&server->channel);
    }
    /* The kernel frees a GPU's resources sooner than the libraries' exit handlers do. */
    if (!channel_live(&server->channel))
        _exit(STATUS_PASS);
    if (!order)
        return false;
    json_t *answer = message_handle(server->handlers, server->handler_count, order);
    json_decref(order);
    if (answer)
        worker_server_send(server, answer);
    return true;
}
