/* The profile's models and versions. Its counts and floors are judged by the rule for each part. */
#include <stdlib.h>

#include "analysis/engine/cards.h"
#include "analysis/rules/rules.h"
#include "base/text.h"

static void compare_text(char **evidence, const char *what, const char *seen, const char *allowed,
                         bool matches)
{
    if (allowed && seen && !matches)
        text_append(evidence, " ", "The %s is %s; the profile asks for %s.", what, seen, allowed);
}

static void compare_version(struct verdict *verdict, char **evidence, const char *what,
                            const char *seen, const char *allowed)
{
    if (allowed && !seen)
        verdict_add_untested(verdict, "the profile's %s, where it could not be read", what);
    compare_text(evidence, what, seen, allowed, contract_allows(allowed, seen));
}

static void add_mismatch(struct verdict *verdict, const struct node *node, const struct gpu *gpu,
                         char *evidence)
{
    if (evidence)
        verdict_add_on_card(verdict, CAUSE_PROFILE_MISMATCH, node, gpu, "%s", evidence);
    free(evidence);
}

static void compare_gpu(struct verdict *verdict, const struct node *node, const struct gpu *gpu)
{
    const struct contract *contract = &node->contract;
    char *evidence = NULL;
    compare_text(&evidence, "model", gpu->name, contract->model,
                 contract_allows_model(contract, gpu->name));
    compare_version(verdict, &evidence, "VBIOS", gpu->state.vbios, contract->vbios);
    add_mismatch(verdict, node, gpu, evidence);
    for (int metric = 0; metric < GPU_METRIC_COUNT && !node->passive; metric++)
        if (fact_known(contract->limits[metric]) && !fact_known(gpu->metrics[metric])) {
            verdict_add_untested(verdict, "the profile's limits on figures that were not measured");
            break;
        }
}

static void compare_node(struct verdict *verdict, const struct node *node)
{
    const struct contract *contract = &node->contract;
    if (contract->unread)
        verdict_add_gap(verdict, node, NULL,
                        "the run's profile never reached it: give --profile to the report command");
    if (history_lacks_baseline(&node->history))
        verdict_add_gap(
            verdict, node, NULL,
            "the run's baseline never reached it: give --baseline to the report command");
    if (contract->unmatched && (node->finished || node->gpus.count)) {
        const char *model = node->gpus.count ? node->gpus.at[0].name : NULL;
        struct finding *finding =
            verdict_add(verdict, CAUSE_PROFILE_MISMATCH, node, NULL,
                        "No type in the profile is for this host or its GPUs (%s).",
                        text_or(model, "none found"));
        text_set(&finding->fix, "Add the host to a type in the profile, or add a type for it.");
    }
    if (!node->gpus.count)
        return;
    char *evidence = NULL;
    compare_version(verdict, &evidence, "driver", node->system.driver_version, contract->driver);
    compare_version(verdict, &evidence, "kernel", node->system.kernel, contract->kernel);
    add_mismatch(verdict, node, NULL, evidence);
    LIST_EACH(const struct gpu, gpu, node->gpus)
        if (contract->name && card_begins(gpu, node->gpus.at))
            compare_gpu(verdict, node, gpu);
}

void rules_profile_versions(struct verdict *verdict)
{
    LIST_EACH(const struct node, node, verdict->record->nodes)
        compare_node(verdict, node);
}
