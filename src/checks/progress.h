/* Progress of a long step, on stderr: a bar on a terminal, sparse lines in a log. */
#pragma once

#include <stdbool.h>

struct progress {
    const char *label;
    double total; /* seconds */
    double next_line_at;
};

void progress_show(struct progress *progress, double done, const char *status);

/* Clears the bar. */
void progress_end(void);
