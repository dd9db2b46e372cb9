/*
 * From paths that went well or badly to the part at fault. The ends of a path are GPUs, NICs or
 * nodes. An end that did well with any partner is cleared, so a healthy partner is never named.
 */
#pragma once

#include "model/causes.h"

/* One direction between two ends, which are numbered from 0. */
struct edge {
    size_t from, to;
    enum severity severity; /* SEVERITY_NONE if it went well */
    double value;           /* lower is worse */
    bool alone;             /* it was measured with all else idle */
    const void *path;       /* the struct peer_path or struct node_path */
};
typedef LIST(struct edge) edge_list;

enum blame_kind {
    BLAME_END,    /* it did badly with every partner, and at least two of those are cleared */
    BLAME_LINK,   /* both ends are cleared */
    BLAME_EITHER, /* there are too few good partners to tell */
};

struct blame {
    enum blame_kind kind;
    size_t end, other;
    struct edge edge; /* for BLAME_END its best bad edge; otherwise the worse direction */
};
typedef LIST(struct blame) blame_list;

/* The opening words of the evidence for a blame that names two ends. */
const char *blame_pair_words(enum blame_kind kind);

/* One entry for each fault. The caller frees the list. */
blame_list blame_assign(edge_list edges, size_t end_count);
