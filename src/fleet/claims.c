#include "fleet/claims.h"

#include <stdlib.h>

#include "diagnose/verdict.h"
#include "util/text.h"

static const char ADVICE[] = "it was edited or cut down; use the file as it was saved";

struct claim {
    char *host, *id;
    enum severity severity;
};

static const char *text_at(const json_t *object, const char *key, const char *if_absent)
{
    return text_or(json_string_value(json_object_get(object, key)), if_absent);
}

claim_list claims_gather(const json_t *report)
{
    claim_list claims = {0};
    if (!text_equal(text_at(report, "version", MGPU_VERSION), MGPU_VERSION))
        return claims;
    const json_t *findings = json_object_get(report, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        int severity = name_find(severity_name, text_at(finding, "severity", ""));
        if (severity >= SEVERITY_WARN)
            *LIST_ADD(claims) =
                (struct claim){text_clean(xstrdup(text_at(finding, "host", ""))),
                               text_clean(xstrdup(text_at(finding, "id", "a finding"))), severity};
    }
    return claims;
}

/* From each host's name to the gravest severity on it. */
static json_t *judge_hosts(const struct record *record)
{
    struct verdict *verdict = diagnose(record);
    json_t *hosts = json_object();
    LIST_EACH(const struct node, node, record->nodes) {
        json_int_t severity = verdict_severity(verdict, node, NULL);
        if (severity >= json_integer_value(json_object_get(hosts, node->host)))
            json_object_set_new_nocheck(hosts, node->host, json_integer(severity));
    }
    verdict_destroy(verdict);
    return hosts;
}

static bool lacks_settings(const struct node *node)
{
    for (int check = 0; check < CHECK_COUNT; check++)
        if (node->settings.wanted[check])
            return false;
    return !node->passive && node->gpus.count && node->gpus.at[0].bus_id;
}

int claims_check(const claim_list *claims, const struct record *record, struct error *error)
{
    LIST_EACH(const struct node, node, record->nodes)
        if (lacks_settings(node))
            return error_set(error, "%.64s has GPUs and no settings: %s", node->host, ADVICE);
    if (!claims->count)
        return 0;
    json_t *hosts = judge_hosts(record);
    int status = 0;
    LIST_EACH(const struct claim, claim, *claims) {
        const json_t *now = json_object_get(hosts, claim->host);
        if (status == 0 && now && json_integer_value(now) < claim->severity)
            status = error_set(error, "it lists %.32s on %.64s, which its nodes do not show: %s",
                               claim->id, claim->host, ADVICE);
    }
    json_decref(hosts);
    return status;
}

void claims_release(claim_list *claims)
{
    LIST_EACH(struct claim, claim, *claims) {
        free(claim->host);
        free(claim->id);
    }
    free(claims->at);
}
