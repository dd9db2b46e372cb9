/* Text for a terminal or a log: at most 100 columns, and free of control characters. */
#pragma once

#include <stdio.h>

#include "report/table.h"

enum {
    LINE_WIDTH = 100
};

struct pen {
    FILE *out;
    bool colour;
    size_t column;
};

/* With colour if `out` is a terminal that takes it. */
struct pen pen_for(FILE *out);

/* Writes text that is known to be clean and to fit, in the severity's colour. */
void pen_write(struct pen *pen, enum severity severity, const char *text);

/* Fills with spaces up to that column. */
void pen_pad(struct pen *pen, size_t column);

/* Wraps the text from where the pen stands; further lines start at `indent`. */
void pen_wrap(struct pen *pen, size_t indent, const char *text);

/* Likewise, but so that the command can be pasted: on a line of its own, or with backslashes. */
void pen_command(struct pen *pen, size_t indent, const char *command);

/* Prose, and the command that may end it. */
void pen_fix(struct pen *pen, size_t indent, const char *fix);

void pen_end_line(struct pen *pen);

/* The column of the texts in a table of labelled rows. */
size_t pen_text_column(const struct table *table, size_t indent);

void pen_table(struct pen *pen, const struct table *table, size_t indent);

/* For the whole process, where a terminal does not show that a person is reading. */
void pen_forbid_colour(void);
