/* Cells of text, which the text report and the page each lay out in their own way. */
#pragma once

#include "model/causes.h"

struct row {
    enum severity severity;
    LIST(char *) cells;
};

struct table {
    const char *alignment; /* 'l' or 'r' for each column; NULL for rows of a label and its text */
    LIST(struct row) rows; /* with an alignment, the first holds the headings */
};

/* Valid until the next one is added. */
struct row *table_add_row(struct table *table);
void row_add(struct row *row, const char *format, ...) PRINTF_LIKE(2, 3);

/* One for each column of the alignment. */
void table_add_headings(struct table *table, const char *const *headings);

/* Adds a label and its text. */
struct row *table_add_pair(struct table *table, const char *label, const char *format, ...)
    PRINTF_LIKE(3, 4);

void table_release(struct table *table);
