/* The files of a run. A file system that hangs costs them, and never the run or its report. */
#pragma once

#include "app/publish.h"
#include "model/record.h"

/* Both complain of a failure once, and give false. */

/* --spool: creates the folder if need be. Each run of each node has one file, which this replaces.
 */
bool save_spool(const char *folder, struct node *node);

/* -o */
bool save_reports(const struct output *output, const struct record *record);

/* Whether a write still hangs. exit() would then wait for it. */
bool save_stuck(void);
