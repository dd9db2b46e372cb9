/* Chooses which pairs to measure again, alone. It only gathers evidence: the rules judge. */
#pragma once

#include <stdbool.h>

#include "base/alloc.h"

struct bout {
    int a, b;
    double gb_s; /* the slower direction; 0 after a failure */
    bool alone;
    bool under_rate; /* well under what the ports carry */
    bool cleared;    /* both have done well with others */
};
typedef LIST(struct bout) bout_list;

/* Adds a measurement, or improves on the pair's earlier one. */
void suspects_note_again(bout_list *bouts, struct bout again);

/*
 * Sets the next pair, or gives false. A player that was slow with everyone meets two that are known
 * to be good; then each slow pair of two good players is repeated. The slowest go first.
 */
bool suspects_next(const bout_list *bouts, int players, struct bout *next);
