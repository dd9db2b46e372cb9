#include "checks/progress.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/duration.h"

#define CLEAR_LINE "\r\033[K"

/* A log gets a line for each tenth of the time, within these bounds. */
static const double SHORTEST_LINE_GAP = 5, LONGEST_LINE_GAP = 1800;

static void draw_bar(const struct progress *progress, double done, const char *status)
{
    static const char full[] = "############";
    int width = sizeof full - 1;
    int filled = (int)lround(width * fmin(done / progress->total, 1));
    fprintf(stderr, CLEAR_LINE "%s [%-*.*s] %s left  %s", progress->label, width, filled, full,
            duration_format(progress->total - done).text, status);
}

void progress_show(struct progress *progress, double done, const char *status)
{
    if (isatty(STDERR_FILENO)) {
        draw_bar(progress, done, status);
    } else if (done >= progress->next_line_at) {
        fprintf(stderr, "%s: %s of %s, %s\n", progress->label, duration_format(done).text,
                duration_format(progress->total).text, status);
        progress->next_line_at =
            done + fmin(fmax(progress->total / 10, SHORTEST_LINE_GAP), LONGEST_LINE_GAP);
    }
}

void progress_end(void)
{
    if (isatty(STDERR_FILENO))
        fputs(CLEAR_LINE, stderr);
}
