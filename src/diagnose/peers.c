/* Copies between the GPUs of a node: wrong data, and slow GPUs or pairs. */
#include <math.h>
#include <stdlib.h>

#include "diagnose/blame.h"
#include "diagnose/gauge.h"
#include "diagnose/links.h"
#include "diagnose/pace.h"
#include "util/text.h"

static const double TOLERANCE = 0.05;

struct end {
    char *key; /* of like GPUs, or NULL */
    double best;
    bool unfit_for_data, unfit_for_speed; /* another finding accounts for its bad copies */
    struct gauge gauge;                   /* of like GPUs' best paths */
};

/* One node. Its arcs' values are their speeds, or NAN. */
struct mesh {
    struct verdict *verdict;
    struct groups *groups;
    const struct node *node;
    struct end *ends;
    arc_list arcs;
};

static size_t index_of(const struct node *node, const char *uuid)
{
    size_t i = 0;
    while (i < node->gpus.count && !(uuid && text_equal(node->gpus.at[i].uuid, uuid)))
        i++;
    return i;
}

static bool has_cause(const struct mesh *mesh, const struct gpu *gpu, enum cause_id cause)
{
    const struct finding *finding = verdict_find(mesh->verdict, cause, mesh->node, gpu);
    return finding && finding->severity > SEVERITY_NOTE;
}

static bool uses_nvlink(const struct gpu *gpu)
{
    return fact_or(gpu->state.nvlinks_active, 0) > 0;
}

/* A GPU's best path is like that of its kind, unless its NVLink partner may be outside the job. */
static char *best_key(const struct node *node, const struct gpu *gpu)
{
    if (!uses_nvlink(gpu) || !(gpu->state.on_nvswitch || node->launch.whole_node))
        return NULL;
    return xasprintf("%s\n%d %g", text_or(gpu->name, ""), gpu->state.on_nvswitch,
                     gpu->state.nvlinks_active.value);
}

static struct end describe_end(const struct mesh *mesh, const struct gpu *gpu)
{
    bool slow_pcie =
        has_cause(mesh, gpu, CAUSE_PCIE_DEGRADED) || has_cause(mesh, gpu, CAUSE_HOST_COPY_SLOW);
    return (struct end){
        .key = best_key(mesh->node, gpu),
        .unfit_for_data =
            has_cause(mesh, gpu, CAUSE_MEMORY_CORRUPT) || has_cause(mesh, gpu, CAUSE_WRONG_RESULT),
        .unfit_for_speed = pace_exempt(gpu) || has_cause(mesh, gpu, CAUSE_NVLINK_DOWN) ||
                           has_cause(mesh, gpu, CAUSE_THROTTLED) ||
                           has_cause(mesh, gpu, CAUSE_GPU_IN_USE) ||
                           (slow_pcie && !uses_nvlink(gpu)),
    };
}

static struct mesh read_mesh(struct verdict *verdict, struct groups *groups,
                             const struct node *node)
{
    size_t count = node->gpus.count;
    struct mesh mesh = {verdict, groups, node, xcalloc(count, sizeof *mesh.ends), {0}};
    for (size_t i = 0; i < count; i++)
        mesh.ends[i] = describe_end(&mesh, &node->gpus.at[i]);
    LIST_EACH(const struct peer_path, path, node->links.peers) {
        struct arc arc = {.from = index_of(node, path->from),
                          .to = index_of(node, path->to),
                          .value = fact_or(path->gb_s, NAN),
                          .alone = path->alone,
                          .path = path};
        if (arc.from < count && arc.to < count && arc.from != arc.to)
            *LIST_ADD(mesh.arcs) = arc;
    }
    return mesh;
}

static bool has_speed(const struct mesh *mesh, const struct arc *arc)
{
    const struct peer_path *path = arc->path;
    return path->result.outcome == OUTCOME_PASSED && !isnan(arc->value) &&
           !mesh->ends[arc->from].unfit_for_speed && !mesh->ends[arc->to].unfit_for_speed;
}

static bool is_switched(const struct mesh *mesh, const struct arc *arc)
{
    const struct gpu *from = &mesh->node->gpus.at[arc->from], *to = &mesh->node->gpus.at[arc->to];
    return from->state.on_nvswitch && uses_nvlink(from) && text_equal(from->name, to->name) &&
           from->state.nvlinks_active.value == to->state.nvlinks_active.value;
}

/* Without a switch the pairs of a node differ, and each is like the same pair of other nodes. */
static char *pair_key(const struct node *node, const struct arc *arc)
{
    const struct gpu *from = &node->gpus.at[arc->from], *to = &node->gpus.at[arc->to];
    return xasprintf("%s\n%s\n%llx %llx %g", text_or(from->name, ""), text_or(to->name, ""),
                     (unsigned long long)from->bus_id, (unsigned long long)to->bus_id,
                     fact_or(from->state.nvlinks_active, 0));
}

static void enrol_arc(const struct mesh *mesh, const struct arc *arc)
{
    const struct end *from = &mesh->ends[arc->from], *to = &mesh->ends[arc->to];
    bool switched = is_switched(mesh, arc);
    if (from->key && (switched ? path_is_typical(arc->value, from->best, to->best, TOLERANCE)
                               : arc->value == from->best))
        groups_add(mesh->groups, from->key, arc->value);
    if (switched)
        return;
    char *key = pair_key(mesh->node, arc);
    groups_add(mesh->groups, key, arc->value);
    free(key);
}

static void enrol(const struct mesh *mesh)
{
    LIST_EACH(const struct arc, arc, mesh->arcs)
        if (has_speed(mesh, arc))
            mesh->ends[arc->from].best = fmax(mesh->ends[arc->from].best, arc->value);
    LIST_EACH(const struct arc, arc, mesh->arcs)
        if (has_speed(mesh, arc))
            enrol_arc(mesh, arc);
}

static void gauge_ends(const struct mesh *mesh)
{
    for (struct end *end = mesh->ends; end < mesh->ends + mesh->node->gpus.count; end++)
        if (end->key)
            gauge_set_group(&end->gauge, groups_find(mesh->groups, end->key), TOLERANCE);
}

static struct gauge gauge_of(const struct mesh *mesh, const struct arc *arc)
{
    const struct device_state *state = &mesh->node->gpus.at[arc->from].state;
    const struct end *sender = &mesh->ends[arc->from];
    struct gauge gauge = sender->gauge;
    if (is_switched(mesh, arc)) {
        gauge.peak = state->nvlinks_active.value * fact_or(state->nvlink_gb_s, 0);
    } else if (!gauge_judge(&gauge, sender->best)) {
        char *key = pair_key(mesh->node, arc);
        gauge = (struct gauge){0};
        gauge_set_group(&gauge, groups_find(mesh->groups, key), TOLERANCE);
        free(key);
    }
    gauge.profile = fact_or(mesh->node->contract.peer_gb_s, 0);
    return gauge;
}

/* Takes `seen`. */
static struct finding *add_finding(const struct mesh *mesh, enum cause_id cause,
                                   const struct blame *blame, char *seen)
{
    static const char *const scopes[] = {
        [BLAME_END] = "With every other GPU",
        [BLAME_LINK] = "Between these two, which both do well with others",
        [BLAME_EITHER] = "Between these two; it cannot tell which end is at fault",
    };
    const struct node *node = mesh->node;
    bool whole_node = blame->kind == BLAME_EITHER && node->gpus.count > 2;
    struct finding *finding = whole_node ? verdict_find(mesh->verdict, cause, node, NULL) : NULL;
    if (!finding || finding->gpu) {
        finding = verdict_add(mesh->verdict, cause, node,
                              whole_node ? NULL : &node->gpus.at[blame->end], "%s: %s.",
                              whole_node ? "Between the node's GPUs" : scopes[blame->kind], seen);
        finding->severity = SEVERITY_NONE;
    }
    if (blame->kind != BLAME_END && !whole_node)
        finding->peer = xstrdup(pci_format(node->gpus.at[blame->other].bus_id).text);
    if (blame->arc.severity > finding->severity)
        finding->severity = blame->arc.severity;
    free(seen);
    return finding;
}

static void name_corruption(const struct mesh *mesh, const struct blame *blame)
{
    const struct peer_path *path = blame->arc.path;
    char *seen = path_describe_failure(&path->result);
    bool staged_wrong = path->staged.outcome == OUTCOME_FAILED;
    if (path->staged.outcome >= OUTCOME_PASSED)
        text_append(&seen, "; ", "staged through the host, the copy was %s",
                    staged_wrong ? "wrong too" : "right");
    struct finding *finding = add_finding(mesh, CAUSE_PEER_CORRUPT, blame, seen);
    if (staged_wrong)
        text_set(&finding->fix, "Test the GPUs' memory with --level deep, then reseat them.");
}

static void judge_data(const struct mesh *mesh)
{
    arc_list arcs = {0};
    LIST_EACH(const struct arc, arc, mesh->arcs) {
        const struct result *result = &((const struct peer_path *)arc->path)->result;
        bool wrong = result->outcome == OUTCOME_FAILED;
        if ((wrong || result->outcome == OUTCOME_PASSED) && !mesh->ends[arc->from].unfit_for_data &&
            !mesh->ends[arc->to].unfit_for_data)
            *LIST_ADD(arcs) = (struct arc){
                arc->from, arc->to, wrong ? SEVERITY_FAIL : SEVERITY_NONE, 0, true, arc->path};
    }
    blame_list blames = blame_assign(arcs, mesh->node->gpus.count);
    LIST_EACH(const struct blame, blame, blames)
        name_corruption(mesh, blame);
    free(blames.at);
    free(arcs.at);
}

static void name_slowness(const struct mesh *mesh, const struct blame *blame)
{
    struct gauge gauge = gauge_of(mesh, &blame->arc);
    char *seen = gauge_describe(&gauge, blame->arc.value);
    if (blame->arc.alone)
        text_append(&seen, ". ", "Measured again, alone");
    add_finding(mesh, CAUSE_PEER_SLOW, blame, seen);
}

static void judge_speed(const struct mesh *mesh)
{
    arc_list arcs = {0};
    bool unjudged = false;
    gauge_ends(mesh);
    LIST_EACH(const struct arc, arc, mesh->arcs) {
        if (isnan(arc->value))
            continue;
        const struct gpu *gpu = &mesh->node->gpus.at[arc->from];
        struct plot plot = {metric_infos[METRIC_PEER].label,
                            text_or(gpu->name, "unknown model"),
                            "GB/s",
                            METRIC_PEER,
                            false,
                            arc->value,
                            gauge_of(mesh, arc),
                            mesh->node,
                            gpu};
        figures_add_plot(mesh->verdict, &plot);
        if (!has_speed(mesh, arc))
            continue;
        struct arc *judged = LIST_ADD(arcs);
        *judged = *arc;
        judged->severity = gauge_judge(&plot.gauge, arc->value);
        unjudged |= !gauge_applies(&plot.gauge);
    }
    if (unjudged)
        verdict_add_untested(mesh->verdict, "the speed of peer copies (no like node or profile)");
    blame_list blames = blame_assign(arcs, mesh->node->gpus.count);
    LIST_EACH(const struct blame, blame, blames)
        name_slowness(mesh, blame);
    free(blames.at);
    free(arcs.at);
}

void rules_peers(struct verdict *verdict)
{
    struct groups *groups = groups_create();
    LIST(struct mesh) meshes = {0};
    LIST_EACH(const struct node, node, verdict->record->nodes)
        if (node->links.peers.count)
            *LIST_ADD(meshes) = read_mesh(verdict, groups, node);
    LIST_EACH(const struct mesh, mesh, meshes)
        enrol(mesh);
    LIST_EACH(const struct mesh, mesh, meshes) {
        judge_data(mesh);
        judge_speed(mesh);
        for (size_t i = 0; i < mesh->node->gpus.count; i++)
            free(mesh->ends[i].key);
        free(mesh->ends);
        free(mesh->arcs.at);
    }
    free(meshes.at);
    groups_destroy(groups);
}
