/* An earlier run, to compare each GPU with itself. */
#pragma once

#include "model/record.h"

struct baseline_run;

/* A saved report, or a folder of them. The error names the file. */
struct baseline_run *baseline_load(const char *path, struct error *error);

/* Replaces what the node and its GPUs hold of any other baseline. */
void baseline_apply(const struct baseline_run *run, struct node *node);

void baseline_destroy(struct baseline_run *run);
