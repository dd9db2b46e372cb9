/* Copies between the GPUs of a node: wrong data, and slow GPUs or pairs. */
#include <math.h>
#include <stdlib.h>

#include "analysis/rules/links.h"
#include "analysis/rules/mesh.h"
#include "base/text.h"

struct inquiry {
    struct verdict *verdict;
    const struct meshes *meshes;
    const struct mesh *mesh;
};

/* What the evidence says of a fault, and how grave it is. */
struct account {
    char *seen;
    enum severity severity;
    const char *fix; /* NULL for the cause's own */
};

typedef struct account account_function(const struct inquiry *inquiry, const struct arc *arc);

static struct finding *add_finding(const struct inquiry *inquiry, enum cause_id cause,
                                   const struct blame *blame, bool whole_node, const char *seen)
{
    const struct node *node = inquiry->mesh->node;
    if (whole_node)
        return verdict_add(inquiry->verdict, cause, node, NULL, "Between the node's GPUs: %s.",
                           seen);
    struct finding *finding = verdict_add(
        inquiry->verdict, cause, node, &node->gpus.at[blame->end], "%s: %s.",
        blame->kind == BLAME_END ? "With every other GPU" : blame_pair_words(blame->kind), seen);
    if (blame->kind != BLAME_END)
        finding->peer = xstrdup(pci_format(node->gpus.at[blame->other].bus_id).text);
    return finding;
}

/* Takes `arcs`. Several pairs with no clear culprit make one finding, on the node. */
static void name_culprits(const struct inquiry *inquiry, enum cause_id cause, arc_list arcs,
                          account_function *account_of)
{
    blame_list blames = blame_assign(arcs, inquiry->mesh->node->gpus.count);
    const struct blame *gravest_unclear = NULL;
    int unclear = 0;
    LIST_EACH(const struct blame, blame, blames)
        if (blame->kind == BLAME_EITHER &&
            (!unclear++ || blame->arc.severity > gravest_unclear->arc.severity))
            gravest_unclear = blame;
    LIST_EACH(const struct blame, blame, blames) {
        if (blame->kind == BLAME_EITHER && blame != gravest_unclear)
            continue;
        struct account account = account_of(inquiry, &blame->arc);
        struct finding *finding = add_finding(
            inquiry, cause, blame, blame == gravest_unclear && unclear > 1, account.seen);
        finding->severity = account.severity;
        if (account.fix)
            text_set(&finding->fix, "%s", account.fix);
        free(account.seen);
    }
    free(blames.at);
    free(arcs.at);
}

static struct account account_of_corruption(const struct inquiry *inquiry, const struct arc *arc)
{
    (void)inquiry;
    const struct peer_path *path = arc->path;
    struct account account = {path_describe_failure(&path->result), SEVERITY_FAIL, NULL};
    bool staged_wrong = path->staged.outcome == OUTCOME_FAILED;
    if (path->staged.outcome >= OUTCOME_PASSED)
        text_append(&account.seen, "; ", "staged through the host, the copy was %s",
                    staged_wrong ? "wrong too" : "right");
    if (staged_wrong)
        account.fix = "Test the GPUs' memory with --level deep, then reseat them.";
    return account;
}

static void judge_data(const struct inquiry *inquiry)
{
    const struct mesh *mesh = inquiry->mesh;
    arc_list arcs = {0};
    LIST_EACH(const struct arc, arc, mesh->arcs) {
        const struct result *result = &((const struct peer_path *)arc->path)->result;
        bool wrong = result->outcome == OUTCOME_FAILED;
        if ((wrong || result->outcome == OUTCOME_PASSED) && !mesh->ends[arc->from].unfit_for_data &&
            !mesh->ends[arc->to].unfit_for_data)
            *LIST_ADD(arcs) = (struct arc){
                arc->from, arc->to, wrong ? SEVERITY_FAIL : SEVERITY_NONE, 0, true, arc->path};
    }
    name_culprits(inquiry, CAUSE_PEER_CORRUPT, arcs, account_of_corruption);
}

static struct account account_of_slowness(const struct inquiry *inquiry, const struct arc *arc)
{
    const struct mesh *mesh = inquiry->mesh;
    struct gauge gauge = mesh_gauge(inquiry->meshes, mesh, arc);
    struct account account = {gauge_describe(&gauge, arc->value), arc->severity, NULL};
    if (arc->alone)
        text_append(&account.seen, ". ", "Measured again, alone");
    /* Without a switch the path may run over PCIe, beside the traffic of other jobs. */
    if (node_is_shared(mesh->node) && !mesh_is_switched(mesh, arc) && arc->value >= gauge.profile)
        account.severity = SEVERITY_WARN;
    return account;
}

static void judge_speed(const struct inquiry *inquiry)
{
    const struct mesh *mesh = inquiry->mesh;
    arc_list arcs = {0};
    bool unjudged = false;
    LIST_EACH(const struct arc, arc, mesh->arcs) {
        if (isnan(arc->value))
            continue;
        const struct gpu *gpu = &mesh->node->gpus.at[arc->from];
        struct plot plot = {.label = metric_infos[METRIC_PEER].label,
                            .group = text_or(gpu->name, "unknown model"),
                            .unit = "GB/s",
                            .metric = METRIC_PEER,
                            .value = arc->value,
                            .gauge = mesh_gauge(inquiry->meshes, mesh, arc),
                            .node = mesh->node,
                            .gpu = gpu};
        figures_add_plot(inquiry->verdict, &plot);
        if (!mesh_has_speed(mesh, arc))
            continue;
        unjudged |= !gauge_applies(&plot.gauge);
        /* A path with nothing to hold it against clears neither of its ends. */
        if (gauge_applies(&plot.gauge))
            *LIST_ADD(arcs) =
                (struct arc){arc->from,  arc->to,    gauge_judge(&plot.gauge, arc->value),
                             arc->value, arc->alone, arc->path};
    }
    if (unjudged)
        verdict_add_untested(inquiry->verdict,
                             "the speed of peer copies (no like node or profile)");
    name_culprits(inquiry, CAUSE_PEER_SLOW, arcs, account_of_slowness);
}

void rules_peers(struct verdict *verdict)
{
    struct meshes meshes = meshes_read(verdict);
    LIST_EACH(const struct mesh, mesh, meshes.all) {
        struct inquiry inquiry = {verdict, &meshes, mesh};
        judge_data(&inquiry);
        judge_speed(&inquiry);
    }
    meshes_release(&meshes);
}
