#include "analysis/rules/mesh.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/rules/links.h"
#include "analysis/rules/pace.h"
#include "base/text.h"

static const double TOLERANCE = 0.05;
/* A pair that is built with fewer NVLinks than a GPU's best, or none, stays well under this. */
static const double SAME_WIRING = 0.85;
/* Bridged and cube-mesh nodes have at most two thirds of their pairs wired the best way. */
static const double UNIFORM_SHARE = 0.7;

static size_t index_of(const struct node *node, const char *uuid)
{
    size_t i = 0;
    while (i < node->gpus.count && !(uuid && text_equal(node->gpus.at[i].uuid, uuid)))
        i++;
    return i;
}

static double nvlinks_of(const struct gpu *gpu)
{
    return fact_or(gpu->state.nvlinks_active, 0);
}

static struct mesh_end describe_end(const struct verdict *verdict, const struct node *node,
                                    const struct gpu *gpu)
{
    bool slow_pcie = cause_alarms(verdict, CAUSE_PCIE_DEGRADED, node, gpu) ||
                     cause_alarms(verdict, CAUSE_HOST_COPY_SLOW, node, gpu);
    return (struct mesh_end){
        .unfit_for_data = cause_alarms(verdict, CAUSE_MEMORY_CORRUPT, node, gpu) ||
                          cause_alarms(verdict, CAUSE_WRONG_RESULT, node, gpu),
        .unfit_for_speed = pace_exempt(gpu) ||
                           cause_alarms(verdict, CAUSE_NVLINK_DOWN, node, gpu) ||
                           cause_alarms(verdict, CAUSE_THROTTLED, node, gpu) ||
                           cause_alarms(verdict, CAUSE_GPU_IN_USE, node, gpu) ||
                           /* Without a switch, some of its paths may run over PCIe. */
                           (slow_pcie && !gpu->state.on_nvswitch),
    };
}

bool mesh_has_speed(const struct mesh *mesh, const struct arc *arc)
{
    const struct peer_path *path = arc->path;
    return path->result.outcome == OUTCOME_PASSED && !isnan(arc->value) &&
           !mesh->ends[arc->from].unfit_for_speed && !mesh->ends[arc->to].unfit_for_speed;
}

bool mesh_is_switched(const struct mesh *mesh, const struct arc *arc)
{
    const struct gpu *from = &mesh->node->gpus.at[arc->from], *to = &mesh->node->gpus.at[arc->to];
    return from->state.on_nvswitch && nvlinks_of(from) > 0 && text_equal(from->name, to->name) &&
           nvlinks_of(from) == nvlinks_of(to);
}

/* Without a switch, a GPU's best path is known only if none of its partners was left out. */
static bool met_every_gpu(const struct mesh *mesh, size_t index)
{
    const struct node *node = mesh->node;
    size_t met = 1;
    LIST_EACH(const struct arc, arc, mesh->arcs) {
        const struct peer_path *path = arc->path;
        met += arc->from == index &&
               (mesh_has_speed(mesh, arc) || path->result.outcome == OUTCOME_NOT_APPLICABLE);
    }
    return node->launch.whole_node && met >= node->gpus.count && met >= node->system.bus_gpus.count;
}

static bool is_among_best(const struct mesh *mesh, const struct arc *arc)
{
    const struct mesh_end *sender = &mesh->ends[arc->from];
    return sender->key && arc->value >= SAME_WIRING * sender->best;
}

static void read_wiring(struct mesh *mesh)
{
    for (size_t i = 0; i < mesh->node->gpus.count; i++) {
        const struct gpu *gpu = &mesh->node->gpus.at[i];
        if (nvlinks_of(gpu) > 0 && (gpu->state.on_nvswitch || met_every_gpu(mesh, i)))
            mesh->ends[i].key = xasprintf("%s\n%d %g", text_or(gpu->name, ""),
                                          gpu->state.on_nvswitch, nvlinks_of(gpu));
    }
    LIST_EACH(const struct arc, arc, mesh->arcs)
        if (mesh_has_speed(mesh, arc))
            mesh->ends[arc->from].best = fmax(mesh->ends[arc->from].best, arc->value);
    double among_best = 0;
    LIST_EACH(const struct arc, arc, mesh->arcs)
        among_best += is_among_best(mesh, arc);
    mesh->uniform = among_best >= UNIFORM_SHARE * (double)mesh->arcs.count;
}

static struct mesh read_mesh(const struct verdict *verdict, const struct node *node)
{
    size_t count = node->gpus.count;
    struct mesh mesh = {.node = node, .ends = xcalloc(count, sizeof *mesh.ends)};
    for (size_t i = 0; i < count; i++)
        mesh.ends[i] = describe_end(verdict, node, &node->gpus.at[i]);
    LIST_EACH(const struct peer_path, path, node->links.peers) {
        struct arc arc = {.from = index_of(node, path->from),
                          .to = index_of(node, path->to),
                          .value = fact_or(path->gb_s, NAN),
                          .alone = path->alone,
                          .path = path};
        if (arc.from < count && arc.to < count && arc.from != arc.to)
            *LIST_ADD(mesh.arcs) = arc;
    }
    read_wiring(&mesh);
    return mesh;
}

/* Whether the arc should be as fast as the best paths of like GPUs. */
static bool is_wired_best(const struct mesh *mesh, const struct arc *arc)
{
    const struct mesh_end *from = &mesh->ends[arc->from], *to = &mesh->ends[arc->to];
    if (mesh->node->gpus.at[arc->from].state.on_nvswitch)
        return from->key && mesh_is_switched(mesh, arc);
    return is_among_best(mesh, arc) ||
           (mesh->uniform && from->key && text_equal(from->key, to->key));
}

/* Any other is like the same pair of other nodes. The caller frees the key. */
static char *pair_key(const struct node *node, const struct arc *arc)
{
    const struct gpu *from = &node->gpus.at[arc->from], *to = &node->gpus.at[arc->to];
    return xasprintf("%s\n%s\n%llx %llx %g", text_or(from->name, ""), text_or(to->name, ""),
                     (unsigned long long)from->bus_id, (unsigned long long)to->bus_id,
                     nvlinks_of(from));
}

static void enrol(struct groups *speeds, const struct mesh *mesh, const struct arc *arc)
{
    const struct mesh_end *from = &mesh->ends[arc->from], *to = &mesh->ends[arc->to];
    if (is_wired_best(mesh, arc) && path_is_typical(arc->value, from->best, to->best, TOLERANCE))
        groups_add(speeds, from->key, arc->value);
    if (mesh_is_switched(mesh, arc))
        return;
    char *key = pair_key(mesh->node, arc);
    groups_add(speeds, key, arc->value);
    free(key);
}

struct meshes meshes_read(const struct verdict *verdict)
{
    struct meshes meshes = {.speeds = groups_create()};
    LIST_EACH(const struct node, node, verdict->record->nodes)
        if (node->links.peers.count)
            *LIST_ADD(meshes.all) = read_mesh(verdict, node);
    LIST_EACH(const struct mesh, mesh, meshes.all)
        LIST_EACH(const struct arc, arc, mesh->arcs)
            if (mesh_has_speed(mesh, arc))
                enrol(meshes.speeds, mesh, arc);
    return meshes;
}

void meshes_release(struct meshes *meshes)
{
    LIST_EACH(struct mesh, mesh, meshes->all) {
        for (size_t i = 0; i < mesh->node->gpus.count; i++)
            free(mesh->ends[i].key);
        free(mesh->ends);
        free(mesh->arcs.at);
    }
    free(meshes->all.at);
    groups_destroy(meshes->speeds);
}

struct gauge mesh_gauge(const struct meshes *meshes, const struct mesh *mesh, const struct arc *arc)
{
    const struct gpu *sender = &mesh->node->gpus.at[arc->from];
    struct gauge gauge = {.profile = fact_or(mesh->node->contract.peer_gb_s, 0)};
    if (mesh_is_switched(mesh, arc))
        gauge.peak = nvlinks_of(sender) * fact_or(sender->state.nvlink_gb_s, 0);
    char *pair = is_wired_best(mesh, arc) ? NULL : pair_key(mesh->node, arc);
    gauge_set_group(&gauge, groups_find(meshes->speeds, pair ? pair : mesh->ends[arc->from].key),
                    TOLERANCE);
    free(pair);
    return gauge;
}
