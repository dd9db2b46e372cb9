/* --spool: each node's own report, which survives whatever happens to the rest of the job. */
#pragma once

#include "record/record.h"

/* Creates the folder if need be. Each run of each node has one file, which this replaces. */
int spool_write(const char *folder, struct node *node, struct error *error);
