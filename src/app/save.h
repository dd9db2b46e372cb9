/* The files of a run. A file system that hangs costs them, and never the run or its report. */
#pragma once

#include "app/publish.h"
#include "runtime/io_thread.h"

/* One for the spool and one for the -o files. All zeros is a new one. */
struct writer {
    struct io_thread thread;
    /* Copies, since an overdue write goes on reading them. */
    struct record record;
    struct output output;
    const char *folder;
    char *path; /* in that folder */
    bool used, failed;
};

/*
 * --spool: creates the folder if need be. Each run of each node has one file, which this replaces.
 * It complains of a failure once, and gives false.
 */
bool save_spool(struct run_context *context, struct writer *writer, const char *folder,
                struct node *node);

/* The same for the -o files. */
bool save_reports(struct run_context *context, struct writer *writer, struct output output,
                  const struct record *record);
