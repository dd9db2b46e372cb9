#include "runtime/worker_process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/call.h"
#include "runtime/channel.h"

struct worker_process {
    pid_t pid; /* 0 once reaped */
    int wait_status;
    int start_errno;
    int socket;
    int log; /* what the worker prints */
    struct heartbeat *heartbeat;
    bool busy;
    double deadline;
    double last_beat_at;
    unsigned last_beats;
    LIST(char) answer;
};

static char **build_environment(const json_t *changes)
{
    LIST(char *) entries = {0};
    for (char **entry = environ; *entry; entry++) {
        char *name = xasprintf("%.*s", (int)strcspn(*entry, "="), *entry);
        if (!json_object_get(changes, name))
            *LIST_ADD(entries) = xstrdup(*entry);
        free(name);
    }
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)changes, name, value)
        if (json_is_string(value))
            *LIST_ADD(entries) = xasprintf("%s=%s", name, json_string_value(value));
    *LIST_ADD(entries) = NULL;
    return entries.at;
}

/* MPI leaves descriptors open across exec; a stuck worker that held them would hold up the job. */
static void close_inherited(posix_spawn_file_actions_t *actions)
{
    DIR *open_fds = opendir("/proc/self/fd");
    if (!open_fds)
        return;
    for (struct dirent *entry; (entry = readdir(open_fds));)
        if (atoi(entry->d_name) > WORKER_HEARTBEAT_FD)
            posix_spawn_file_actions_addclose(actions, atoi(entry->d_name));
    closedir(open_fds);
}

/* posix_spawn shares our memory until the exec, so unlike fork it is safe after MPI_Init. */
static int spawn(pid_t *pid, int socket, int heartbeat, int log, const json_t *changes)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    /* Not our own streams: the report owns stdout, and launchers wait for whoever holds either. */
    posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, socket, WORKER_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&actions, heartbeat, WORKER_HEARTBEAT_FD);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    close_inherited(&actions);

    char **environment = build_environment(changes);
    char *arguments[] = {"mgpu-bench", WORKER_ARGUMENT, NULL};
    int cause = posix_spawn(pid, "/proc/self/exe", &actions, NULL, arguments, environment);
    for (char **entry = environment; *entry; entry++)
        free(*entry);
    free(environment);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

/* Returns errno or 0. The socket opens first, so `memory` is not what the first dup2 replaces. */
static int connect_and_spawn(struct worker_process *worker, int log, const json_t *environment)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    worker->socket = ends[0];

    size_t size = sizeof *worker->heartbeat;
    int memory = memfd_create("pulse", MFD_CLOEXEC);
    void *heartbeat = MAP_FAILED;
    if (memory >= 0 && ftruncate(memory, (off_t)size) == 0)
        heartbeat = mmap(NULL, size, PROT_READ, MAP_SHARED, memory, 0);
    int cause = errno;
    if (heartbeat != MAP_FAILED) {
        worker->heartbeat = heartbeat;
        cause = spawn(&worker->pid, ends[1], memory, log, environment);
    }
    if (memory >= 0)
        close(memory);
    close(ends[1]);
    return cause;
}

struct worker_process *worker_process_start(const json_t *environment)
{
    struct worker_process *worker = xcalloc(1, sizeof *worker);
    worker->socket = worker->log = -1;
    int log[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, log) != 0) {
        worker->start_errno = errno;
        return worker;
    }
    worker->log = log[0];
    worker->start_errno = connect_and_spawn(worker, log[1], environment);
    close(log[1]);
    return worker;
}

static void send_order(const struct worker_process *worker, const char *task, const json_t *order,
                       bool aside)
{
    json_t *message = json_pack("{sssOsb}", "task", task, "order", order, "aside", aside);
    char *line = json_dumps(message, JSON_COMPACT);
    size_t length = strlen(line);
    line[length] = '\n';
    /* An order fits the socket's buffer. If it is not taken, worker_process_poll() finds out why.
     */
    send(worker->socket, line, length + 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    free(line);
    json_decref(message);
}

void worker_process_aside(const struct worker_process *worker, const char *task,
                          const json_t *order)
{
    send_order(worker, task, order, true);
}

void worker_process_order(struct worker_process *worker, const char *task, const json_t *order,
                          double deadline)
{
    send_order(worker, task, order, false);
    worker->busy = true;
    worker->deadline = deadline;
    worker->last_beat_at = clock_attentive();
}

static void pass_on_log(const struct worker_process *worker)
{
    char bytes[4096];
    for (ssize_t count; (count = recv(worker->log, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
        fwrite(bytes, 1, count, stderr);
}

static json_t *read_answer(struct worker_process *worker)
{
    char bytes[16384];
    for (ssize_t count; (count = recv(worker->socket, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
        for (ssize_t i = 0; i < count; i++)
            *LIST_ADD(worker->answer) = bytes[i];
    size_t length = worker->answer.count;
    if (!length || worker->answer.at[length - 1] != '\n')
        return NULL;
    worker->answer.count = 0;
    return json_loadb(worker->answer.at, length, 0, NULL);
}

static char *current_call(const struct worker_process *worker)
{
    const char *call = worker->heartbeat->call;
    return *call ? xasprintf("%.*s", (int)sizeof worker->heartbeat->call, call) : NULL;
}

static struct failure describe_death(const struct worker_process *worker)
{
    int status = worker->wait_status;
    bool signalled = WIFSIGNALED(status);
    return (struct failure){
        .kind = FAILURE_CRASH,
        .call = current_call(worker),
        .name = xstrdup(signalled ? strsignal(WTERMSIG(status)) : "exit status"),
        .code = signalled ? WTERMSIG(status) : WEXITSTATUS(status),
    };
}

static bool past_deadline(struct worker_process *worker)
{
    unsigned beats = atomic_load(&worker->heartbeat->beats);
    double now = clock_attentive();
    if (beats != worker->last_beats) {
        worker->last_beats = beats;
        worker->last_beat_at = now;
    }
    return now - worker->last_beat_at > worker->deadline;
}

json_t *worker_process_poll(struct worker_process *worker, struct failure *failure)
{
    pass_on_log(worker);
    if (!worker->busy)
        return NULL;
    json_t *answer = NULL;
    if (worker->start_errno) {
        *failure =
            (struct failure){FAILURE_ERROR, xstrdup("posix_spawn"),
                             xstrdup(strerror(worker->start_errno)), worker->start_errno, NULL};
    } else if (!(answer = read_answer(worker))) {
        if (worker_process_gone(worker)) {
            *failure = describe_death(worker);
        } else if (past_deadline(worker)) {
            *failure = (struct failure){.kind = FAILURE_HANG, .call = current_call(worker)};
            failure->detail = xasprintf("its deadline was %g s", worker->deadline);
            worker_process_kill(worker);
        } else {
            return NULL;
        }
    }
    worker->busy = false;
    return answer;
}

int worker_process_fd(const struct worker_process *worker)
{
    return worker->busy ? worker->socket : -1;
}

pid_t worker_process_pid(const struct worker_process *worker)
{
    return worker->pid;
}

void worker_process_kill(struct worker_process *worker)
{
    worker->busy = false;
    if (worker->pid)
        kill(worker->pid, SIGKILL);
}

bool worker_process_gone(struct worker_process *worker)
{
    if (worker->pid && waitpid(worker->pid, &worker->wait_status, WNOHANG) != 0)
        worker->pid = 0;
    return !worker->pid;
}

void worker_process_destroy(struct worker_process *worker)
{
    worker_process_kill(worker);
    if (worker->socket >= 0)
        close(worker->socket);
    if (worker->log >= 0)
        close(worker->log);
    if (worker->heartbeat)
        munmap(worker->heartbeat, sizeof *worker->heartbeat);
    free(worker->answer.at);
    free(worker);
}
