/* Assesses the figures, runs the rules, and draws the verdict from what they found. */

#include "analysis/rules/rules.h"

#include "analysis/engine/assess.h"
#include "analysis/engine/figures.h"
#include "analysis/engine/status.h"

static rule_function *const rules[] = {
    rules_missing_nodes, rules_driver,       rules_gpu_usage,        rules_gpu_count,
    rules_job_launch,    rules_gpu_errors,   rules_gpu_power,        rules_pcie_links,
    rules_drift,         rules_failed_calls, rules_wrong_data,       rules_speed,
    rules_nvlinks,       rules_rdma_ports,   rules_transports,       rules_paths,
    rules_collectives,   rules_regressions,  rules_profile_versions, rules_failed_results,
    rules_history,       rules_coverage,     rules_untested,
};

struct verdict *diagnose(const struct record *record)
{
    struct verdict *verdict = verdict_create(record);
    assess_all(verdict);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        rules[i](verdict);
    explanations_apply(verdict);
    findings_gather(verdict);
    status_conclude(verdict);
    figures_gather(verdict);
    return verdict;
}
