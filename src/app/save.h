/* The files of a run. Another thread sees to them, so that the rank does not seem silent. */
#pragma once

#include "app/publish.h"

struct run_context;

/*
 * --spool: creates the folder whenever it is missing. Each run of each node has one file, which
 * this replaces. `file` is all zeros at first. It complains of a failure once, and gives false.
 */
bool save_spool(struct run_context *context, struct output_file *file, const char *folder,
                struct node *node);

/* Before the first save. Gives false, and the reason, if the spool lies in the baseline. */
bool save_check_spool(struct run_context *context, struct output *output, const char *folder,
                      struct node *node, struct error *error);

/* Before the first check. Complains and gives false if an -o file would replace an input. */
bool save_check_reports(struct run_context *context, struct output *output, struct node *node);

/* As save_spool(), for the -o files. */
bool save_reports(struct run_context *context, struct output *output, const struct record *record);
