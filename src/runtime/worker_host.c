#include "runtime/worker_host.h"

#include <poll.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtime/task.h"
#include "runtime/worker_process.h"

static const double DEPARTURE_SECONDS = 5;

struct post {
    json_int_t id;
    struct worker_process *worker; /* NULL where orders run in the rank itself */
    json_t *answer;                /* of such an order */
    bool leaving;
    double dismissed_at;
};

static LIST(struct post) posts;

static void dismiss(struct post *post)
{
    if (post->worker)
        worker_process_kill(post->worker);
    post->leaving = true;
    post->dismissed_at = clock_attentive();
}

static void order(struct post *post, const json_t *message)
{
    const char *task = json_string_value(json_object_get(message, "task"));
    const json_t *details = json_object_get(message, "order");
    double deadline = json_number_value(json_object_get(message, "deadline"));
    if (post->worker)
        worker_process_order(post->worker, task, details, deadline);
    else
        post->answer = task_run(task, details);
}

void relay_obey(const json_t *message)
{
    const char *kind = json_string_value(json_object_get(message, "kind"));
    json_int_t id = json_integer_value(json_object_get(message, "hand"));
    if (text_equal(kind, "hire")) {
        const json_t *environment = json_object_get(message, "environment");
        struct worker_process *worker = environment ? worker_process_start(environment) : NULL;
        *LIST_ADD(posts) = (struct post){.id = id, .worker = worker};
        return;
    }
    LIST_EACH(struct post, post, posts) {
        if (post->id != id || post->leaving)
            continue;
        if (text_equal(kind, "order"))
            order(post, message);
        else if (text_equal(kind, "aside"))
            worker_process_aside(post->worker, json_string_value(json_object_get(message, "task")),
                                 json_object_get(message, "order"));
        else
            dismiss(post);
        return;
    }
}

static bool has_left(struct post *post)
{
    return post->leaving && (!post->worker || worker_process_gone(post->worker) ||
                             clock_attentive() - post->dismissed_at > DEPARTURE_SECONDS);
}

static json_t *report(const struct post *post, const char *key, json_t *value)
{
    int pid = post->worker ? worker_process_pid(post->worker) : 0;
    return json_pack("{sssIsiso}", "kind", "report", "hand", post->id, "pid", pid, key, value);
}

static json_t *report_departure(struct post *post)
{
    json_t *message = report(post, "left", json_true());
    if (post->worker)
        worker_process_destroy(post->worker);
    *post = posts.at[--posts.count];
    return message;
}

json_t *relay_next_report(void)
{
    LIST_EACH(struct post, post, posts) {
        if (has_left(post))
            return report_departure(post);
        struct failure failure = {0};
        json_t *answer = post->worker ? worker_process_poll(post->worker, &failure) : post->answer;
        post->answer = NULL;
        if (answer)
            return report(post, "answer", answer);
        if (failure.kind != FAILURE_NONE) {
            json_t *encoded = schema_encode(&failure_schema, &failure);
            schema_release(&failure_schema, &failure);
            return report(post, "failure", encoded);
        }
    }
    return NULL;
}

void relay_sleep(double seconds, int other_fd)
{
    struct pollfd *sockets = xcalloc(posts.count + 1, sizeof *sockets);
    sockets[posts.count] = (struct pollfd){.fd = other_fd, .events = POLLIN};
    for (size_t i = 0; i < posts.count; i++) {
        sockets[i].fd = posts.at[i].worker ? worker_process_fd(posts.at[i].worker) : -1;
        sockets[i].events = POLLIN;
    }
    ppoll(sockets, posts.count + 1, &(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
    free(sockets);
}

void relay_dismiss_all(void)
{
    LIST_EACH(struct post, post, posts) {
        post->id = -1; /* the next leader numbers its hands afresh */
        if (!post->leaving)
            dismiss(post);
    }
}

bool relay_anyone_leaving(void)
{
    LIST_EACH(const struct post, post, posts)
        if (post->leaving)
            return true;
    return false;
}

void relay_await_departures(void)
{
    LIST_EACH(struct post, post, posts)
        while (post->leaving && !has_left(post))
            clock_sleep(0.0005);
}
