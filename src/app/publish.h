/* Judges a record and puts the report where the user wants it. */
#pragma once

#include "base/options.h"
#include "model/record.h"

struct output_file {
    const char *pattern;
    bool complained;
};

struct output {
    bool json;
    bool verbose;
    LIST(struct output_file) files;
    bool per_node; /* other nodes write too: out.json becomes out.HOST.json */
};

/* --json, -o and -v. */
struct option_group output_options(struct output *output);

/*
 * Writes the -o files, then prints the report, whatever became of them. Gives the exit status:
 * the verdict's, or 2 if something could not be written and the verdict is not a failure.
 */
int publish(const struct output *output, const struct record *record);

/* The files alone. It is called all through a run, so it complains of each file only once. */
int publish_files(const struct output *output, const struct record *record);

int publish_json_file(const char *path, const struct record *record, struct error *error);

/* Complains and gives -1 if what was printed did not all reach standard output. */
int publish_flush(void);
