/*
 * Successive shortest paths. Takers enter one by one. Each may push earlier ones along a chain of
 * things, and the chain ends where it adds least: first to the sharing, then to the cost.
 */
#include "base/matching.h"

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/alloc.h"

enum {
    UNREACHED = INT_MAX
};

struct thing {
    int load;
    int price; /* of the cheapest chain that ends here */
    int mover; /* the taker that comes here in that chain */
};

struct matching {
    size_t thing_count;
    struct thing *things;
    int *costs; /* a row for each taker */
    int *chosen;
};

static const int *costs_of(const struct matching *matching, size_t taker)
{
    return matching->costs + taker * matching->thing_count;
}

/* Tries the taker on every thing, after a chain that has cost `price` so far. */
static bool try_moving(const struct matching *matching, size_t taker, int price)
{
    const int *costs = costs_of(matching, taker);
    bool improved = false;
    for (size_t i = 0; i < matching->thing_count; i++) {
        struct thing *thing = &matching->things[i];
        if (costs[i] != MATCHING_NONE && price + costs[i] < thing->price) {
            thing->price = price + costs[i];
            thing->mover = (int)taker;
            improved = true;
        }
    }
    return improved;
}

/* Bellman-Ford. The matching so far is optimal, so no cycle has a negative cost. */
static void price_chains(const struct matching *matching, size_t newcomer)
{
    for (size_t i = 0; i < matching->thing_count; i++)
        matching->things[i].price = UNREACHED;
    for (bool improved = try_moving(matching, newcomer, 0); improved;) {
        improved = false;
        for (size_t taker = 0; taker < newcomer; taker++) {
            int held = matching->chosen[taker];
            if (held != MATCHING_NONE && matching->things[held].price != UNREACHED)
                improved |=
                    try_moving(matching, taker,
                               matching->things[held].price - costs_of(matching, taker)[held]);
        }
    }
}

static int best_end(const struct matching *matching)
{
    const struct thing *best = NULL;
    for (size_t i = 0; i < matching->thing_count; i++) {
        const struct thing *thing = &matching->things[i];
        if (thing->price != UNREACHED &&
            (!best || thing->load < best->load ||
             (thing->load == best->load && thing->price < best->price)))
            best = thing;
    }
    return best ? (int)(best - matching->things) : MATCHING_NONE;
}

static void admit(const struct matching *matching, size_t newcomer)
{
    matching->chosen[newcomer] = MATCHING_NONE;
    price_chains(matching, newcomer);
    int thing = best_end(matching);
    if (thing != MATCHING_NONE)
        matching->things[thing].load++;
    while (thing != MATCHING_NONE) {
        int *chosen = &matching->chosen[matching->things[thing].mover], left = *chosen;
        *chosen = thing;
        thing = left;
    }
}

int *matching_solve(size_t takers, size_t things, matching_cost *cost, const void *context)
{
    struct matching matching = {.thing_count = things,
                                .things = xcalloc(things, sizeof *matching.things),
                                .costs = xcalloc(takers * things, sizeof *matching.costs),
                                .chosen = xcalloc(takers, sizeof *matching.chosen)};
    for (size_t taker = 0; taker < takers; taker++) {
        for (size_t thing = 0; thing < things; thing++)
            matching.costs[taker * things + thing] = cost(context, taker, thing);
        admit(&matching, taker);
    }
    free(matching.things);
    free(matching.costs);
    return matching.chosen;
}
