#include "app/save.h"

#include <math.h>
#include <string.h>
#include <sys/random.h>

#include "runtime/context.h"
#include "runtime/io_thread.h"

struct saving {
    struct output *output;
    struct output_file *file;
    const struct record *record;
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
