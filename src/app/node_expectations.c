#include "app/node_expectations.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "analysis/saved/archive.h"
#include "analysis/saved/json_arena.h"
#include "base/duration.h"
#include "base/task.h"
#include "runtime/io_thread.h"

enum {
    READING_NODE = 0 /* the one with rank 0 */
};

/* The most that all the nodes of a job may read of a baseline together, when rank 0 cannot help. */
static const double SHARED_READ_BYTES = 1 << 30;

/* A node sends its record, and gets it back with the expectations in it. */
struct expectations_request {
    struct node node;
};

struct expectations_answer {
    struct node node;
};

static const struct schema request_schema = MESSAGE_SCHEMA(
    expectations_request, MESSAGE_STRUCT(struct expectations_request, node, node_schema));
static const struct schema answer_schema = MESSAGE_SCHEMA(
    expectations_answer, MESSAGE_STRUCT(struct expectations_answer, node, node_schema));

void node_expectations_announce(const struct expectations *all, struct node *node)
{
    node->contract.unread = all->profile_path;
    node->history.wants_baseline = all->baseline_path;
}

static bool lacks_share(const struct node *node)
{
    return node->contract.unread || history_lacks_baseline(&node->history);
}

static void answer_requests(const struct expectations *all, struct run_context *context)
{
    int from = ANY_NODE;
    for (json_t *message; (message = inbox_take(context, &from, &request_schema));
         from = ANY_NODE) {
        struct expectations_request request = {0};
        if (message_unpack(message, &request_schema, &request, NULL) == 0) {
            expectations_apply(all, &(struct record){.nodes = {&request.node, 1}});
            job_post(context, from,
                     message_pack(&answer_schema, &(struct expectations_answer){request.node}));
        }
        schema_release(&request_schema, &request);
        json_decref(message);
    }
}

/* The checks have gone on meanwhile, so this takes only what expectations_apply() writes. */
static bool take_answer(struct node *own, struct run_context *context)
{
    json_t *message = inbox_take(context, &(int){READING_NODE}, &answer_schema);
    struct expectations_answer answer = {0};
    bool taken = message && message_unpack(message, &answer_schema, &answer, NULL) == 0 &&
                 answer.node.gpus.count == own->gpus.count;
    if (taken) {
        schema_replace(&contract_schema, &answer.node.contract, &own->contract);
        schema_replace(&history_schema, &answer.node.history, &own->history);
        for (size_t i = 0; i < own->gpus.count; i++)
            schema_replace(&baseline_schema, &answer.node.gpus.at[i].baseline,
                           &own->gpus.at[i].baseline);
    }
    schema_release(&answer_schema, &answer);
    json_decref(message);
    return taken;
}

bool node_expectations_exchange(struct node_expectations *state, struct run_context *context)
{
    const struct job *job = &context->job;
    if (job->launched_rank <= 0) {
        answer_requests(state->all, context);
        return false;
    }
    if (!state->gpus_known || !lacks_share(state->own))
        return false;
    if (take_answer(state->own, context))
        return true;
    if (job->state == JOB_LOST || context->liveness.collector != READING_NODE)
        return node_expectations_read_files(state, context,
                                            &(struct record){.nodes = {state->own, 1}});
    if (job->state == JOB_JOINED && !state->asked) {
        job_post(context, READING_NODE,
                 message_pack(&request_schema, &(struct expectations_request){*state->own}));
        state->asked = true;
    }
    return false;
}

static bool is_settled(void *argument)
{
    const struct node_expectations *state = argument;
    return !lacks_share(state->own) || state->tried_files;
}

void node_expectations_await(struct node_expectations *state, struct run_context *context)
{
    if (context->job.launched_rank > 0)
        wait_until(context, is_settled, state, job_start_deadline(context));
}

struct reading {
    struct task task;
    struct expectations loaded;
    double readers, deadline;
    bool ended;
};

/* What a pipe held has gone to rank 0. */
static bool can_be_read_again(const char *option, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
        return true;
    complain("%s %s: it is not a regular file, so only rank 0 could read it", option, path);
    return false;
}

static bool is_small_enough(const char *baseline, double readers)
{
    struct archive archive = {0};
    double bytes = 0;
    archive_add(&archive, baseline);
    LIST_EACH(const struct saved_file, file, archive.files)
        bytes += (double)file->bytes;
    archive_release(&archive);
    if (readers <= 1 || bytes * readers <= SHARED_READ_BYTES)
        return true;
    complain("--baseline %s: it is too large for each of %.0f nodes to read", baseline, readers);
    return false;
}

static void *load(void *argument)
{
    struct reading *reading = argument;
    struct expectations *loaded = &reading->loaded;
    struct error error;
    if (loaded->profile_path && !can_be_read_again("--profile", loaded->profile_path))
        loaded->profile_path = NULL;
    if (loaded->baseline_path && !(can_be_read_again("--baseline", loaded->baseline_path) &&
                                   is_small_enough(loaded->baseline_path, reading->readers)))
        loaded->baseline_path = NULL;
    if (expectations_load(loaded, &error) < 0)
        complain("%s", error.text);
    return NULL;
}

static void load_in_time(void *argument)
{
    struct reading *reading = argument;
    task_start(&reading->task, load, reading);
    reading->ended = task_await(&reading->task, &(double){reading->deadline});
}

bool node_expectations_read_files(struct node_expectations *state, struct run_context *context,
                                  const struct record *record)
{
    bool lacking = false;
    LIST_EACH(const struct node, node, record->nodes)
        lacking |= lacks_share(node);
    if (!lacking || state->tried_files)
        return false;
    state->tried_files = true;

    double nodes = ceil((double)context->job.launched_size / (double)context->ranks.all.count);
    struct reading *reading = xcalloc(1, sizeof *reading);
    *reading = (struct reading){.loaded = *state->all,
                                .readers = liveness_collecting(context) ? 1 : nodes,
                                .deadline = context->start_deadline};
    json_arena_install();
    io_thread_run(context, load_in_time, reading);
    if (!reading->ended) {
        complain("the profile or the baseline was not read in %s",
                 duration_format(reading->deadline).text);
        return false; /* NOLINT(clang-analyzer-unix.Malloc): the thread keeps it. */
    }
    state->all->profile = reading->loaded.profile;
    state->all->baseline = reading->loaded.baseline;
    free(reading);
    return true;
}
