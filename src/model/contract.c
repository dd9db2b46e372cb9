#include "model/contract.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "model/shelved.h"

/* Schema 1 has two of the limits as fields of their own, too. They follow `limits`, which resets
 * all. */
#define LIMIT_FIELD(key, metric, text)                                           \
    {                                                                            \
        key, text, offsetof(struct contract, limits[metric]), .kind = VALUE_FACT \
    }

static const struct field contract_fields[] = {
    FIELD(struct contract, name, "The profile's node type"),
    FIELD_SPARSE(struct contract, unmatched, "The profile has no type for this node"),
    FIELD_SPARSE(struct contract, unread, "The run has a profile, which has not reached this node"),
    FIELD(struct contract, gpus, "GPUs in the node"),
    FIELD(struct contract, model, "The GPU models that are allowed, as a list of patterns"),
    FIELD(struct contract, driver, "The driver versions, likewise"),
    FIELD(struct contract, vbios, "The VBIOS versions, likewise"),
    FIELD(struct contract, kernel, "The Linux releases, likewise"),
    FIELD(struct contract, pcie_width, "Of each GPU's link"),
    FIELD(struct contract, pcie_generation, "Of each GPU's link"),
    FIELD(struct contract, nvlinks, "Active on each GPU"),
    FIELD(struct contract, nics, "Active RDMA ports"),
    FIELD(struct contract, nic_gbit_s, "The rate of each"),
    FIELD_AT(struct contract, limits, "The least for each rate and the most for each latency",
             .shape = SHAPE_KEYED, .names = metric_name, .kind = VALUE_FACT),
    LIMIT_FIELD("peer_gb_s", METRIC_PEER, "The least for a copy between two GPUs"),
    LIMIT_FIELD("network_gb_s", METRIC_NETWORK, "The least between two nodes"),
};
const struct schema contract_schema = SCHEMA(contract, contract_fields);

static const struct field baseline_fields[] = {
    FIELD_SPARSE(struct baseline, found, "The baseline has this GPU"),
    FIELD(struct baseline, driver, "The driver's version"),
    FIELD(struct baseline, vbios, "The VBIOS version"),
    FIELD(struct baseline, kernel, "The Linux release"),
    FIELD(struct baseline, power_limit_w, "The enforced power limit"),
    FIELD_AT(struct baseline, metrics, "This GPU's figures in the earlier run",
             .shape = SHAPE_KEYED, .names = gpu_metric_name, .kind = VALUE_FACT),
    FIELD_AT(struct baseline, counters, "Its lifetime error counters", .shape = SHAPE_KEYED,
             .names = counter_name, .kind = VALUE_FACT),
};
const struct schema baseline_schema = SCHEMA(baseline, baseline_fields);

static const struct field past_run_fields[] = {
    FIELD(struct past_run, started, "Seconds since 1970"),
    FIELD(struct past_run, seconds, "How long it took"),
    FIELD_SPARSE(struct past_run, finished, "It reached its end"),
    FIELD_SPARSE(struct past_run, passive, "It only read, as the health command does"),
    FIELD_SPARSE(struct past_run, multi_node, "Its job had other nodes"),
    FIELD_STRUCT(struct past_run, settings, settings_schema, "What was asked"),
};
static const struct schema past_run_schema = SCHEMA(past_run, past_run_fields);

static const struct field past_gpu_fields[] = {
    FIELD(struct past_gpu, uuid, "Its UUID"),
    FIELD(struct past_gpu, bus_id, "Where it was"),
};
static const struct schema past_gpu_schema = SCHEMA(past_gpu, past_gpu_fields);

static const struct field shelved_fields[] = {
    FIELD_ENUM(struct shelved, check, check_name, "The check that must be run again"),
    FIELD_SPARSE(struct shelved, fails, "It was judged a failure"),
    FIELD_SPARSE(struct shelved, warns, "It was judged a warning"),
    FIELD_STRUCT(struct shelved, result, result_schema, "How it ended"),
    FIELD_STRUCT(struct shelved, gpu, gpu_schema, "Its GPU, with what the check measured"),
    FIELD_STRUCT(struct shelved, links, links_schema, "What a check of the node measured"),
};
static const struct schema shelved_schema = SCHEMA(shelved, shelved_fields);

static const struct field history_fields[] = {
    FIELD_LIST(struct history, runs, past_run_schema, "The runs that were merged, oldest first"),
    FIELD_LIST(struct history, departed, past_gpu_schema,
               "GPUs of an earlier run that a later run found gone"),
    FIELD_LIST(struct history, baseline_only, past_gpu_schema,
               "GPUs of the baseline that are gone"),
    FIELD_LIST(struct history, shelved, shelved_schema,
               "Results that no rerun has cleared, behind a graver one or of a GPU that has left"),
    FIELD_SPARSE(struct history, wants_baseline, "The run was given a baseline"),
    FIELD_SPARSE(struct history, has_baseline, "The node was compared with a baseline"),
};
const struct schema history_schema = SCHEMA(history, history_fields);

bool history_lacks_baseline(const struct history *history)
{
    return history->wants_baseline && !history->has_baseline;
}

static bool allows_part(const char *patterns, const char *text, size_t length)
{
    char *copy = xstrdup(patterns), *rest = copy, *part = xasprintf("%.*s", (int)length, text);
    bool allowed = false;
    for (char *pattern; !allowed && (pattern = strtok_r(rest, ",", &rest));) {
        pattern += strspn(pattern, " ");
        for (size_t end = strlen(pattern); end && pattern[end - 1] == ' ';)
            pattern[--end] = '\0';
        allowed = fnmatch(pattern, part, FNM_CASEFOLD) == 0;
    }
    free(copy);
    free(part);
    return allowed;
}

bool contract_allows(const char *patterns, const char *text)
{
    return !patterns || (text && allows_part(patterns, text, strlen(text)));
}

size_t contract_model_length(const char *name)
{
    const char *slice = strstr(name, " MIG ");
    return slice ? (size_t)(slice - name) : strlen(name);
}

bool contract_allows_model(const struct contract *contract, const char *name)
{
    return !contract->model ||
           (name && allows_part(contract->model, name, contract_model_length(name)));
}
