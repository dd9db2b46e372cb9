/* The files that a command reads, which none of its outputs may replace. */
#pragma once

#include "analysis/saved/archive.h"
#include "analysis/saved/expectations.h"
#include "base/file.h"

struct saved_run {
    char *key;       /* its host and start */
    double progress; /* its seconds so far; infinite once it has finished */
};

/* One of the files that `report` merges. */
struct source {
    char *path;
    bool readable, merged;
    LIST(struct saved_run) runs;
};

struct inputs {
    const struct expectations *expectations; /* for its paths */
    LIST(struct source) sources;
};

/* A file that the command is about to write. */
struct target {
    const char *option, *path;
    struct file_id id;
    bool json_report;
};

/* For an archive that has been read, and not yet merged. */
void inputs_add_sources(struct inputs *inputs, const struct archive *archive);

/*
 * Gives -1 if two targets are one file, or if one is an input or would join the baseline. A JSON
 * report may replace an earlier result of merging the same files, as nothing is lost by that.
 */
int inputs_check_targets(const struct inputs *inputs, const struct target *targets, size_t count,
                         struct error *error);

/* Gives -1 if the records saved there would join the baseline. */
int inputs_check_spool(const struct inputs *inputs, const char *folder, struct error *error);

void inputs_release(struct inputs *inputs);
