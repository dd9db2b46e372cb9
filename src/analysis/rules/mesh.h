/* The paths between a node's GPUs as arcs, and what the speed of each is held against. */
#pragma once

#include "analysis/rules/blame.h"
#include "analysis/rules/gauge.h"

struct mesh_end {
    char *key; /* of the GPUs whose best paths are like its own, or NULL */
    double best;
    bool unfit_for_data, unfit_for_speed; /* another finding accounts for its bad copies */
};

struct mesh {
    const struct node *node;
    struct mesh_end *ends; /* one for each GPU */
    arc_list arcs;         /* their paths are struct peer_path, their values GB/s or NAN */
    bool uniform;          /* all pairs are wired alike */
};

struct meshes {
    LIST(struct mesh) all;
    struct groups *speeds;
};

struct meshes meshes_read(const struct verdict *verdict);
void meshes_release(struct meshes *meshes);

/* Whether the arc has a figure that says something about its path. */
bool mesh_has_speed(const struct mesh *mesh, const struct arc *arc);
bool mesh_is_switched(const struct mesh *mesh, const struct arc *arc);
struct gauge mesh_gauge(const struct meshes *meshes, const struct mesh *mesh,
                        const struct arc *arc);
