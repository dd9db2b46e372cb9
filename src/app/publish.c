#include "app/publish.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/hostlist.h"
#include "base/status.h"
#include "base/text.h"
#include "report/formats.h"

static const struct format {
    const char *extension;
    renderer *render;
} formats[] = {
    {".json", render_json}, {".html", render_html},       {".xml", render_junit},
    {".csv", render_csv},   {".prom", render_prometheus},
};

static const struct format *format_of(const char *path)
{
    const char *extension = text_or(strrchr(path, '.'), "");
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(extension, formats[i].extension) == 0)
            return &formats[i];
    return NULL;
}

static int add_file(void *target, const char *pattern, struct error *error)
{
    struct output *output = target;
    if (!format_of(pattern)) {
        error_set(error, "the name must end in one of");
        for (size_t i = 0; i < COUNT_OF(formats); i++)
            error_set(error, "%s %s", error->text, formats[i].extension);
        return -1;
    }
    for (const char *at = pattern; (at = strchr(at, '%')); at += 2)
        if (!at[1] || !strchr("hj%", at[1]))
            return error_set(error, "expected %%h (host), %%j (job) or %%%% (a percent sign)");
    LIST_ADD(output->files)->pattern = pattern;
    return 0;
}

static const struct option_row rows[] = {
    {"json", 0, NULL, option_flag, offsetof(struct output, json), "print JSON in place of text"},
    {"output", 'o', "FILE", add_file, 0,
     "also write .json, .html, .xml, .csv or .prom; %h is host, %j job"},
    {"verbose", 'v', NULL, option_flag, offsetof(struct output, verbose),
     "every finding, and every GPU's inventory, state and figures"},
};

struct option_group output_options(struct output *output)
{
    return OPTION_GROUP(rows, output);
}

/* A name from a record must not lead into another folder. */
static const char *name_part(const char *name)
{
    return hostlist_is_plain(name) ? name : "none";
}

static char *expand_path(const char *pattern, const struct record *record, bool per_node)
{
    const struct node *first = record->nodes.count ? record->nodes.at : NULL;
    const char *host = name_part(first ? first->host : NULL);
    char *path = NULL;
    for (const char *at = pattern; *at; at++) {
        if (per_node && at == strrchr(pattern, '.'))
            text_append(&path, "", ".%s", host);
        bool escaped = *at == '%' && at[1];
        at += escaped;
        per_node &= !(escaped && *at == 'h');
        if (escaped && *at == 'h')
            text_append(&path, "", "%s", host);
        else if (escaped && *at == 'j')
            text_append(&path, "", "%s", name_part(first ? first->launch.job_id : NULL));
        else
            text_append(&path, "", "%c", *at);
    }
    return path;
}

struct rendering {
    renderer *render;
    const struct verdict *verdict;
};

static void write_rendering(FILE *out, const void *context)
{
    const struct rendering *rendering = context;
    rendering->render(out, rendering->verdict);
}

static int write_files(const struct output *output, const struct verdict *verdict)
{
    int status = 0;
    LIST_EACH(struct output_file, file, output->files) {
        struct error error;
        struct rendering rendering = {format_of(file->pattern)->render, verdict};
        char *path = expand_path(file->pattern, verdict->record, output->per_node);
        if (file_replace(path, write_rendering, &rendering, &error) < 0) {
            if (!file->complained)
                complain("%s", error.text);
            file->complained = true;
            status = -1;
        }
        free(path);
    }
    return status;
}

int publish_flush(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    complain("cannot write to standard output: %s", strerror(errno));
    return -1;
}

static int print_report(const struct output *output, const struct verdict *verdict)
{
    renderer *text = output->verbose ? render_verbose_text : render_text;
    (output->json ? render_json : text)(stdout, verdict);
    return publish_flush();
}

int publish(const struct output *output, const struct record *record)
{
    /* A closed pipe must not take the verdict's exit status with it. */
    signal(SIGPIPE, SIG_IGN);
    struct verdict *verdict = diagnose(record);
    bool unwritten = write_files(output, verdict) < 0;
    unwritten |= print_report(output, verdict) < 0;
    int status = verdict_exit_status(verdict);
    verdict_destroy(verdict);
    return unwritten && status != STATUS_FAIL ? STATUS_USAGE : status;
}

int publish_files(const struct output *output, const struct record *record)
{
    struct verdict *verdict = diagnose(record);
    int status = write_files(output, verdict);
    verdict_destroy(verdict);
    return status;
}

int publish_json_file(const char *path, const struct record *record, struct error *error)
{
    struct verdict *verdict = diagnose(record);
    int status =
        file_replace(path, write_rendering, &(struct rendering){render_json, verdict}, error);
    verdict_destroy(verdict);
    return status;
}
