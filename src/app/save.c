#include "app/save.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "runtime/context.h"
#include "runtime/io_thread.h"

struct saving {
    struct output *output;
    struct output_file *file;
    const struct record *record;
    const char *folder;
    struct error *error;
    double deadline;
    int status;
};

static bool save(struct run_context *context, void (*work)(void *), struct saving saving)
{
    saving.deadline = output_deadline(context->silence_deadline, saving.record->nodes.count);
    /* The other ranks wait for this one's start, which includes the first writes. */
    if (!context->ranks.key)
        saving.deadline = fmin(saving.deadline, context->start_deadline / 3);
    if (saving.output)
        saving.output->deadline = saving.deadline;
    io_thread_run(context, work, &saving);
    return saving.status == 0;
}

static char *choose_path(const char *folder, const struct node *node)
{
    /* Neither the time nor the pid tells apart two nodes of one name. */
    unsigned tag = 0;
    if (getrandom(&tag, sizeof tag, 0) < 0)
        tag = 0;
    char *path = xasprintf("%s/%s-%.0f-%08x.json", folder, node->host, node->started, tag);
    for (char *slash = path + strlen(folder) + 1; (slash = strchr(slash, '/'));)
        *slash = '_';
    return path;
}

static void write_spool(void *argument)
{
    struct saving *saving = argument;
    saving->status = publish_json_file(saving->file, saving->record, saving->deadline);
}

bool save_spool(struct run_context *context, struct output_file *file, const char *folder,
                struct node *node)
{
    if (!file->path)
        *file = (struct output_file){.path = choose_path(folder, node), .make_folders = true};
    return save(context, write_spool,
                (struct saving){.file = file, .record = &(struct record){.nodes = {node, 1}}});
}

struct spool_check {
    struct task task;
    const struct inputs *inputs;
    const char *folder;
    int status;
    struct error error;
};

static void *look_at_spool(void *argument)
{
    struct spool_check *check = argument;
    check->status = inputs_check_spool(check->inputs, check->folder, &check->error);
    return NULL;
}

/* A file system that hangs must not keep the node from its checks. */
static void check_spool(void *argument)
{
    struct saving *saving = argument;
    struct spool_check *check = xcalloc(1, sizeof *check);
    *check = (struct spool_check){.inputs = &saving->output->inputs, .folder = saving->folder};
    task_start(&check->task, look_at_spool, check);
    if (!task_await(&check->task, &saving->deadline))
        return; /* NOLINT(clang-analyzer-unix.Malloc): the thread keeps it. */
    saving->status = check->status;
    *saving->error = check->error;
    free(check);
}

bool save_check_spool(struct run_context *context, struct output *output, const char *folder,
                      struct node *node, struct error *error)
{
    return save(context, check_spool,
                (struct saving){.output = output,
                                .record = &(struct record){.nodes = {node, 1}},
                                .folder = folder,
                                .error = error});
}

static void check_reports(void *argument)
{
    struct saving *saving = argument;
    struct error error;
    saving->status = output_check(saving->output, saving->record, &error);
    if (saving->status < 0)
        complain("%s", error.text);
}

bool save_check_reports(struct run_context *context, struct output *output, struct node *node)
{
    return !output->files.count ||
           save(context, check_reports,
                (struct saving){.output = output, .record = &(struct record){.nodes = {node, 1}}});
}

static void write_reports(void *argument)
{
    struct saving *saving = argument;
    saving->status = publish_files(saving->output, saving->record);
}

bool save_reports(struct run_context *context, struct output *output, const struct record *record)
{
    return !output->files.count ||
           save(context, write_reports, (struct saving){.output = output, .record = record});
}
