#include "analysis/rules/blame.h"

#include <stdlib.h>

/* Sending and receiving are cleared apart, as a fault may hit only one of them. */
struct standing {
    bool sends_well, receives_well;
    const struct arc *best_bad; /* among those with a cleared partner */
    size_t first_witness;
    bool guilty, alone, mentioned;
};

static void testify(struct standing *suspect, const struct arc *arc, size_t witness)
{
    if (!suspect->best_bad)
        suspect->first_witness = witness;
    suspect->guilty |= witness != suspect->first_witness;
    suspect->alone |= arc->alone;
    if (!suspect->best_bad || arc->value > suspect->best_bad->value)
        suspect->best_bad = arc;
}

static void hear_arcs(arc_list arcs, struct standing *ends)
{
    LIST_EACH(const struct arc, arc, arcs) {
        ends[arc->from].sends_well |= !arc->severity;
        ends[arc->to].receives_well |= !arc->severity;
    }
    LIST_EACH(const struct arc, arc, arcs) {
        struct standing *from = &ends[arc->from], *to = &ends[arc->to];
        if (!from->sends_well && to->receives_well)
            testify(from, arc, arc->to);
        else if (from->sends_well && !to->receives_well)
            testify(to, arc, arc->from);
    }
}

static int compare_pairs(const void *left, const void *right)
{
    const struct blame *a = left, *b = right;
    if (a->end != b->end)
        return a->end < b->end ? -1 : 1;
    if (a->other != b->other)
        return a->other < b->other ? -1 : 1;
    return (a->arc.value > b->arc.value) - (a->arc.value < b->arc.value);
}

/* The bad arcs that no guilty end accounts for, by pair, the worse direction first. */
static blame_list unexplained(arc_list arcs, const struct standing *ends)
{
    blame_list pairs = {0};
    LIST_EACH(const struct arc, arc, arcs) {
        if (!arc->severity || ends[arc->from].guilty || ends[arc->to].guilty)
            continue;
        bool cleared = ends[arc->from].sends_well && ends[arc->to].receives_well;
        bool upward = arc->from < arc->to;
        *LIST_ADD(pairs) =
            (struct blame){cleared ? BLAME_LINK : BLAME_EITHER, upward ? arc->from : arc->to,
                           upward ? arc->to : arc->from, *arc};
    }
    if (pairs.count)
        qsort(pairs.at, pairs.count, sizeof *pairs.at, compare_pairs);
    return pairs;
}

static void blame_pairs(arc_list arcs, struct standing *ends, blame_list *blames)
{
    blame_list pairs = unexplained(arcs, ends);
    LIST_EACH(const struct blame, pair, pairs) {
        if (pair > pairs.at && pair[-1].end == pair->end && pair[-1].other == pair->other)
            continue;
        /* Where everything is bad, it is enough that each end is mentioned. */
        if (pair->kind == BLAME_EITHER) {
            if (ends[pair->end].mentioned && ends[pair->other].mentioned)
                continue;
            ends[pair->end].mentioned = ends[pair->other].mentioned = true;
        }
        *LIST_ADD(*blames) = *pair;
    }
    free(pairs.at);
}

const char *blame_pair_words(enum blame_kind kind)
{
    return kind == BLAME_LINK ? "Between these two, which both do well with others"
                              : "Between these two; it cannot tell which end is at fault";
}

blame_list blame_assign(arc_list arcs, size_t end_count)
{
    struct standing *ends = xcalloc(end_count, sizeof *ends);
    blame_list blames = {0};
    hear_arcs(arcs, ends);
    for (size_t i = 0; i < end_count; i++) {
        if (!ends[i].guilty)
            continue;
        struct arc arc = *ends[i].best_bad;
        arc.alone = ends[i].alone;
        *LIST_ADD(blames) = (struct blame){BLAME_END, i, arc.from + arc.to - i, arc};
    }
    blame_pairs(arcs, ends, &blames);
    free(ends);
    return blames;
}
