#include "app/save.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/duration.h"
#include "runtime/io_thread.h"

/* Rendering counts towards a write's deadline, so a short --timeout does not apply in full. */
static const double SHORTEST_DEADLINE = 10, SECONDS_PER_NODE = 0.02;

struct writer {
    struct io_thread errand;
    struct record record; /* a copy, since an overdue write goes on reading it */
    const void *target;
    bool failed;
};

static struct writer spool, reports;

static bool write_copy(struct writer *writer, void *(*work)(void *), const void *target,
                       const struct record *record, const char *what)
{
    if (io_thread_stuck(&writer->errand))
        return false;
    double deadline = fmax(settings_step_deadline(&record->nodes.at->settings), SHORTEST_DEADLINE) +
                      SECONDS_PER_NODE * (double)record->nodes.count;
    writer->target = target;
    schema_copy(&record_schema, record, &writer->record);
    if (io_thread_run(&writer->errand, work, NULL, deadline))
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

static void *write_spool(void *unused)
{
    static char *path;
    struct error error;
    if (!path)
        path = choose_path(spool.target, spool.record.nodes.at);
    bool failed = publish_json_file(path, &spool.record, &error) < 0;
    if (failed && !spool.failed)
        complain("%s", error.text);
    spool.failed = failed;
    schema_release(&record_schema, &spool.record);
    return unused;
}

static void *write_reports(void *unused)
{
    reports.failed = publish_files(reports.target, &reports.record) < 0;
    schema_release(&record_schema, &reports.record);
    return unused;
}

bool save_spool(const char *folder, struct node *node)
{
    return write_copy(&spool, write_spool, folder, &(struct record){.nodes = {node, 1}}, folder);
}

bool save_reports(const struct output *output, const struct record *record)
{
    return write_copy(&reports, write_reports, output, record,
                      output->files.count == 1 ? output->files.at[0] : "the -o files");
}

bool save_stuck(void)
{
    return io_thread_stuck(&spool.errand) || io_thread_stuck(&reports.errand);
}
