/* Builds tables of cleaned text. */
#include "report/table.h"

#include <stdlib.h>

#include "base/text.h"

struct row *table_add_row(struct table *table)
{
    return LIST_ADD(table->rows);
}

void row_add(struct row *row, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    *LIST_ADD(row->cells) = text_clean(xvasprintf(format, args));
    va_end(args);
}

void table_add_headings(struct table *table, const char *const *headings)
{
    struct row *row = table_add_row(table);
    for (size_t i = 0; table->alignment[i]; i++)
        row_add(row, "%s", headings[i]);
}

struct row *table_add_pair(struct table *table, const char *label, const char *format, ...)
{
    struct row *row = table_add_row(table);
    row_add(row, "%s", label);
    va_list args;
    va_start(args, format);
    *LIST_ADD(row->cells) = text_clean(xvasprintf(format, args));
    va_end(args);
    return row;
}

void table_release(struct table *table)
{
    LIST_EACH(struct row, row, table->rows) {
        LIST_EACH(char *, cell, row->cells)
            free(*cell);
        free(row->cells.at);
    }
    free(table->rows.at);
    *table = (struct table){0};
}
