/* Bandwidth between each pair of a node's GPUs, and between nodes. */
#include <math.h>
#include <stdlib.h>

#include "analysis/engine/groups.h"
#include "base/text.h"
#include "report/html/grid.h"
#include "report/html/page.h"
#include "report/places.h"

enum {
    PEER_MATRIX_LIMIT = 8,
    SIDE_LIMIT = 128, /* of the node matrix; past it, a cell is a block of nodes */
};

static struct cell path_cell(struct fact gb_s, const struct result *result, enum severity blame,
                             struct groups *speeds)
{
    if (result->outcome == OUTCOME_FAILED)
        return (struct cell){SHADE_FAIL, .word = result->mismatches.count ? "wrong" : "failed"};
    if (!fact_known(gb_s))
        return (struct cell){SHADE_UNTESTED, .word = "-"};
    return (struct cell){shade_of(blame, gb_s.value, groups_find(speeds, "")->median, false),
                         .value = gb_s.value};
}

/* The gravest finding of that cause on this end, alone or toward that peer. */
static enum severity blame_on(const struct page *page, enum cause_id cause, struct subject end)
{
    enum severity gravest = SEVERITY_NONE;
    LIST_EACH(struct finding *, each, verdict_on(page->verdict, end.node)->all) {
        const struct finding *finding = *each;
        if (finding->cause == cause && finding->severity > gravest && !finding->on.nic &&
            (!finding->on.bus_id || finding->on.bus_id == end.bus_id) &&
            (!finding->on.peer || text_equal(finding->on.peer, end.peer)))
            gravest = finding->severity;
    }
    return gravest;
}

static enum severity blame_between(const struct page *page, enum cause_id cause, struct subject a,
                                   struct subject b)
{
    struct pci_text a_address = pci_format(a.bus_id), b_address = pci_format(b.bus_id);
    a.peer = b.gpu ? b_address.text : b.node->host;
    b.peer = a.gpu ? a_address.text : a.node->host;
    enum severity on_a = blame_on(page, cause, a), on_b = blame_on(page, cause, b);
    return on_a > on_b ? on_a : on_b;
}

static struct axis gpu_axis(const struct node *node)
{
    struct axis axis = {0};
    for (size_t i = 0; i < node->gpus.count && i < SIDE_LIMIT; i++)
        axis_add(&axis, "%s", gpu_words(node, &node->gpus.at[i]).text);
    return axis;
}

static void write_peer_matrix(const struct page *page, const struct node *node)
{
    struct groups *speeds = groups_create();
    LIST_EACH(const struct peer_path, path, node->links.peers)
        if (fact_known(path->gb_s))
            groups_add(speeds, "", path->gb_s.value);
    struct axis gpus = gpu_axis(node);
    struct grid grid = grid_create(&gpus, &gpus);
    LIST_EACH(const struct peer_path, path, node->links.peers) {
        const struct gpu *from = if_granted(node, node_find_gpu(node, path->from));
        const struct gpu *to = if_granted(node, node_find_gpu(node, path->to));
        if (!from || !to)
            continue;
        enum severity blame =
            blame_between(page, CAUSE_PEER_SLOW, subject_of(node, from), subject_of(node, to));
        grid_put(&grid, from - node->gpus.at, to - node->gpus.at,
                 path_cell(path->gb_s, &path->result, blame, speeds));
    }
    grid_write(page->out, &grid, host_of(node), "GB/s, from the row to the column");
    axis_release(&gpus);
    groups_destroy(speeds);
}

struct candidate {
    const struct node *node;
    enum severity severity;
    double slowest;
};

static int worst_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->severity != b->severity)
        return a->severity > b->severity ? -1 : 1;
    if (a->slowest != b->slowest)
        return a->slowest < b->slowest ? -1 : 1;
    return (a->node > b->node) - (a->node < b->node);
}

static struct candidate rate_copies(const struct page *page, const struct node *node)
{
    struct candidate rated = {node, SEVERITY_NONE, INFINITY};
    LIST_EACH(struct finding *, finding, verdict_on(page->verdict, node)->all)
        if ((*finding)->cause == CAUSE_PEER_SLOW && (*finding)->severity > rated.severity)
            rated.severity = (*finding)->severity;
    LIST_EACH(const struct peer_path, path, node->links.peers)
        if (path->result.outcome == OUTCOME_FAILED)
            rated = (struct candidate){node, SEVERITY_FAIL, 0};
        else
            rated.slowest = fmin(rated.slowest, fact_or(path->gb_s, INFINITY));
    return rated;
}

void write_peer_matrices(const struct page *page)
{
    LIST(struct candidate) candidates = {0};
    LIST_EACH(const struct node, node, page->record->nodes) {
        struct candidate rated = rate_copies(page, node);
        if (node->gpus.count && rated.slowest < INFINITY)
            *LIST_ADD(candidates) = rated;
    }
    if (!candidates.count)
        return;
    if (candidates.count > PEER_MATRIX_LIMIT) {
        qsort(candidates.at, candidates.count, sizeof *candidates.at, worst_first);
        markup(page->out, "<p class=\"hint\">Of %s, the %d with the worst copies.</p>\n",
               counted(candidates.count, "node").text, PEER_MATRIX_LIMIT);
    }
    struct axis gpus = gpu_axis(candidates.at->node);
    grid_write_legend(page->out, SHADE_USUAL);
    markup(page->out, "<div class=\"%s\">\n", grid_box_class(&gpus, &gpus));
    for (size_t i = 0; i < candidates.count && i < PEER_MATRIX_LIMIT; i++)
        write_peer_matrix(page, candidates.at[i].node);
    markup(page->out, "</div>\n");
    axis_release(&gpus);
    free(candidates.at);
}

static void put_paths(struct grid *grid, const struct page *page, size_t block,
                      struct groups *speeds)
{
    const struct node *nodes = page->record->nodes.at;
    struct string_map hosts = {0};
    LIST_EACH(const struct node, node, page->record->nodes)
        if (!string_map_get(&hosts, host_of(node), NULL))
            string_map_set(&hosts, host_of(node), node - nodes);
    LIST_EACH(const struct node, node, page->record->nodes)
        LIST_EACH(const struct node_path, path, node->links.paths) {
            size_t position;
            if (path->nic || !string_map_get(&hosts, path->peer, &position))
                continue;
            struct subject peer = subject_of(&nodes[position], NULL);
            enum severity blame =
                blame_between(page, CAUSE_NETWORK_SLOW, subject_of(node, NULL), peer);
            grid_put(grid, (node - nodes) / block, position / block,
                     path_cell(path->gb_s, &path->result, blame, speeds));
        }
    string_map_release(&hosts);
}

static void write_paths(const struct page *page, struct groups *speeds)
{
    size_t count = page->record->nodes.count, block = (count + SIDE_LIMIT - 1) / SIDE_LIMIT;
    struct axis nodes = {0};
    for (size_t i = 0; i < count; i += block)
        axis_add(&nodes, "%s%s", host_of(&page->record->nodes.at[i]), block > 1 ? "+" : "");
    struct grid grid = grid_create(&nodes, &nodes);
    put_paths(&grid, page, block, speeds);

    markup(page->out, "<p class=\"hint\">MPI, on host buffers. White pairs were not measured.");
    if (block > 1)
        markup(page->out, " Each cell is the worst path between two blocks of %zu nodes.", block);
    markup(page->out, "</p>\n");
    grid_write_legend(page->out, SHADE_USUAL);
    markup(page->out, "<div class=\"%s\">\n", grid_box_class(&nodes, &nodes));
    grid_write(page->out, &grid, "Bandwidth", "GB/s");
    markup(page->out, "</div>\n");
    axis_release(&nodes);
}

void write_node_matrix(const struct page *page)
{
    struct groups *speeds = groups_create();
    bool any = false;
    LIST_EACH(const struct node, node, page->record->nodes)
        LIST_EACH(const struct node_path, path, node->links.paths) {
            any |= !path->nic;
            if (!path->nic && fact_known(path->gb_s))
                groups_add(speeds, "", path->gb_s.value);
        }
    if (any)
        write_paths(page, speeds);
    groups_destroy(speeds);
}
