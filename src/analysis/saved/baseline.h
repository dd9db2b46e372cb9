/* An earlier run, to compare each GPU with itself. */
#pragma once

#include "model/record.h"

struct earlier;

/* A saved report, or a folder of them. The error names the file. */
struct earlier *baseline_load(const char *path, struct error *error);

/* Replaces what the node and its GPUs hold of any other baseline. */
void baseline_apply(const struct earlier *earlier, struct node *node);

void baseline_destroy(struct earlier *earlier);
