/* Text for a terminal or a log: at most 100 columns, and free of control characters. */
#pragma once

#include <stdio.h>

#include "report/table.h"

enum {
    LINE_WIDTH = 100
};

struct text_writer {
    FILE *out;
    bool colour;
    size_t column;
};

/* With colour if `out` is a terminal that takes it. */
struct text_writer writer_for(FILE *out);

/* Writes text that is known to be clean and to fit, in the severity's colour. */
void writer_put(struct text_writer *writer, enum severity severity, const char *text);

/* Fills with spaces up to that column. */
void writer_pad(struct text_writer *writer, size_t column);

/* Wraps the text from the current column; further lines start at `indent`. */
void writer_wrap(struct text_writer *writer, size_t indent, const char *text);

/* Likewise, but so that the command can be pasted: on a line of its own, or with backslashes. */
void writer_command(struct text_writer *writer, size_t indent, const char *command);

/* Prose, and the command that may end it. */
void writer_fix(struct text_writer *writer, size_t indent, const char *fix);

void writer_end_line(struct text_writer *writer);

/* The column of the texts in a table of labelled rows. */
size_t writer_text_column(const struct table *table, size_t indent);

void writer_table(struct text_writer *writer, const struct table *table, size_t indent);

/*
 * Turns colour off for the whole process, where a terminal need not mean that a person is reading.
 */
void writer_forbid_colour(void);
