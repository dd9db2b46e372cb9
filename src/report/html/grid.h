/* Shaded cells: a table of their values while there are few, and else a picture. */
#pragma once

#include <stdio.h>

#include "model/causes.h"

/*
 * Of two values in one cell, the shade later in this list is shown. page.css has a class for each.
 */
enum shade {
    SHADE_EMPTY,
    SHADE_PASSED,
    SHADE_USUAL,
    SHADE_LOW,
    SHADE_LOWER,
    SHADE_LOWEST,
    SHADE_UNTESTED,
    SHADE_WARN,
    SHADE_FAIL,
};

struct cell {
    enum shade shade;
    double value;
    const char *word; /* stands in place of the value */
};

struct axis {
    LIST(char *) labels;
};

struct grid {
    const struct axis *rows, *columns;
    struct cell *cells;
};

void axis_add(struct axis *axis, const char *format, ...) PRINTF_LIKE(2, 3);
void axis_release(struct axis *axis);

struct grid grid_create(const struct axis *rows, const struct axis *columns);

/* Ignores a position outside the grid. */
void grid_put(struct grid *grid, size_t row, size_t column, struct cell cell);

/* Writes a figure with that caption, and releases the grid. */
void grid_write(FILE *out, struct grid *grid, const char *title, const char *subtitle);

/* The class of a box that holds grids with these axes side by side. */
const char *grid_box_class(const struct axis *rows, const struct axis *columns);

/* By the severity if it warns or fails, else by how much worse than the median the value is. */
enum shade shade_of(enum severity severity, double value, double median, bool lower_is_better);

/* The key to the shades from `first` on. */
void grid_write_legend(FILE *out, enum shade first);
