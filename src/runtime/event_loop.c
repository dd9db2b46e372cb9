#include "runtime/event_loop.h"

#include <math.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "runtime/context.h"

/* Every message wakes the loop. Only deadlines and heartbeats need a look now and then. */
static const double LONGEST_SLEEP = 0.1;

/* Under these, a rank that merely waits for a core would be given up. */
static const double SHORTEST_SILENCE = 2, SHORTEST_START = 10;

void run_context_init(struct run_context *context, const struct settings *settings)
{
    *context = (struct run_context){
        .silence_deadline = fmax(settings_deadline(settings, DEADLINE_STEP), SHORTEST_SILENCE),
        .start_deadline = fmax(settings_deadline(settings, DEADLINE_START), SHORTEST_START),
        .loop.wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
        .ranks.listener = -1,
    };
    LIST_ADD(context->ranks.all)->arrived = true;
}

bool event_loop_deliver(struct run_context *context, int node, json_t *message)
{
    const struct message_handler handlers[] = {
        {&worker_start_schema, NULL, worker_host_start, context},
        {&worker_order_schema, NULL, worker_host_order, context},
        {&worker_dismissal_schema, NULL, worker_host_dismiss, context},
        {&worker_news_schema, NULL, pool_take_news, context},
        {&rank_heartbeat_schema, NULL, node_ranks_take_heartbeat, context},
        {&node_heartbeat_schema, NULL, liveness_take_heartbeat, context},
        {&heartbeat_reply_schema, NULL, liveness_take_reply, context},
    };
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (message_is(message, handlers[i].order)) {
            json_t *failure = message_handle(&handlers[i], 1, message);
            json_decref(failure);
            return !failure;
        }
    if (json_is_object(message))
        *LIST_ADD(context->loop.inbox) = (struct post){node, json_incref(message)};
    return json_is_object(message);
}

static void run_timer(struct event_loop *loop)
{
    if (!loop->timer || loop->timer_barred)
        return;
    loop->timer_barred = true;
    loop->timer(loop->timer_argument);
    loop->timer_barred = false;
}

/* Each source gives a few messages at most, so that none keeps the others waiting. */
static bool take_turn(struct run_context *context)
{
    bool active = node_ranks_poll(context);
    active |= worker_host_poll(context);
    active |= job_poll(context);
    liveness_poll(context);
    run_timer(&context->loop);
    return active;
}

static void sleep_until_news(struct run_context *context, double seconds)
{
    poll_list fds = {0};
    *LIST_ADD(fds) = (struct pollfd){context->loop.wake_fd, POLLIN, 0};
    node_ranks_watch(&context->ranks, &fds, &seconds);
    worker_host_watch(&context->host, &fds, &seconds);
    if (context->job.worker)
        worker_process_watch(context->job.worker, &fds, &seconds);
    poll_list_sleep(&fds, seconds);
    eventfd_read(context->loop.wake_fd, &(eventfd_t){0});
}

bool wait_until(struct run_context *context, bool (*done)(void *argument), void *argument,
                double seconds)
{
    double end = clock_attentive() + seconds;
    while (!done(argument)) {
        bool active = take_turn(context);
        if (done(argument))
            break;
        double left = end - clock_attentive();
        if (left <= 0)
            return false;
        if (!active)
            sleep_until_news(context, fmin(left, LONGEST_SLEEP));
    }
    return true;
}

static bool never(void *unused)
{
    (void)unused;
    return false;
}

void wait_for(struct run_context *context, double seconds)
{
    wait_until(context, never, NULL, seconds);
}

json_t *inbox_take(struct run_context *context, int *node, const struct schema *schema)
{
    struct event_loop *loop = &context->loop;
    LIST_EACH(struct post, post, loop->inbox) {
        if ((*node != ANY_NODE && post->node != *node) || !message_is(post->message, schema))
            continue;
        json_t *message = post->message;
        *node = post->node;
        loop->inbox.count--;
        memmove(post, post + 1, (loop->inbox.at + loop->inbox.count - post) * sizeof *post);
        return message;
    }
    return NULL;
}

struct expected_post {
    struct run_context *context;
    int node;
    const struct schema *schema;
    json_t *message;
};

static bool came_or_never_will(void *argument)
{
    struct expected_post *post = argument;
    struct run_context *context = post->context;
    post->message = inbox_take(context, &post->node, post->schema);
    return post->message || liveness_node_absent(context, post->node) ||
           liveness_node_absent(context, context->job.layout.node);
}

json_t *inbox_await(struct run_context *context, int node, const struct schema *schema)
{
    struct expected_post post = {context, node, schema, NULL};
    wait_until(context, came_or_never_will, &post, INFINITY);
    return post.message;
}
