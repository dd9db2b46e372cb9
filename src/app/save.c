#include "app/save.h"

#include <math.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/duration.h"
#include "runtime/context.h"

/* Rendering counts towards a write's deadline, so a short --timeout does not apply in full. */
static const double SHORTEST_DEADLINE = 10, SECONDS_PER_NODE = 0.02;

static bool write_copy(struct run_context *context, struct writer *writer, void (*write)(void *),
                       const struct record *record, const char *what)
{
    double deadline = fmax(context->silence_deadline, SHORTEST_DEADLINE) +
                      SECONDS_PER_NODE * (double)record->nodes.count;
    /* The other ranks wait for this one's start, which includes the first write of both writers. */
    if (!writer->used)
        deadline = fmin(deadline, context->start_deadline / 3);
    writer->used = true;
    schema_copy(&record_schema, record, &writer->record);
    if (io_thread_run(context, &writer->thread, write, writer, deadline))
        return !writer->failed;
    complain("cannot write %s: no answer from the file system in %s", what,
             duration_format(deadline).text);
    return false;
}

/* A failure shows, with its cause, when the file is written. */
static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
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
    make_folders(path);
    return path;
}

static void write_spool(void *argument)
{
    struct writer *writer = argument;
    struct error error;
    if (!writer->path)
        writer->path = choose_path(writer->folder, writer->record.nodes.at);
    bool failed = publish_json_file(writer->path, &writer->record, &error) < 0;
    if (failed && !writer->failed)
        complain("%s", error.text);
    writer->failed = failed;
    schema_release(&record_schema, &writer->record);
}

static void write_reports(void *argument)
{
    struct writer *writer = argument;
    writer->failed = publish_files(&writer->output, &writer->record) < 0;
    schema_release(&record_schema, &writer->record);
}

bool save_spool(struct run_context *context, struct writer *writer, const char *folder,
                struct node *node)
{
    if (io_thread_stuck(&writer->thread))
        return false;
    writer->folder = folder;
    return write_copy(context, writer, write_spool, &(struct record){.nodes = {node, 1}}, folder);
}

bool save_reports(struct run_context *context, struct writer *writer, struct output output,
                  const struct record *record)
{
    if (io_thread_stuck(&writer->thread))
        return false;
    writer->output = output;
    return write_copy(context, writer, write_reports, record,
                      output.files.count == 1 ? output.files.at->pattern : "the -o files");
}
