#include "analysis/saved/claims.h"

#include <stdlib.h>

#include "analysis/rules/verdict.h"
#include "base/text.h"

struct claim {
    char *host, *id;
    enum verdict_kind kind;
};

static const char *text_at(const json_t *object, const char *key, const char *if_absent)
{
    return text_or(json_string_value(json_object_get(object, key)), if_absent);
}

static void add_claim(claim_list *claims, const json_t *entry, enum verdict_kind kind)
{
    *LIST_ADD(*claims) = (struct claim){text_clean(xstrdup(text_at(entry, "host", ""))),
                                        text_clean(xstrdup(text_at(entry, "id", "a gap"))), kind};
}

claim_list claims_gather(const json_t *report)
{
    claim_list claims = {0};
    if (!text_equal(text_at(report, "version", MGPU_VERSION), MGPU_VERSION))
        return claims;
    const json_t *findings = json_object_get(report, "findings"), *entry;
    const json_t *gaps = json_object_get(report, "gaps");
    size_t index;
    json_array_foreach(findings, index, entry) {
        int severity = name_find(severity_name, text_at(entry, "severity", ""));
        if (severity >= SEVERITY_WARN)
            add_claim(&claims, entry, severity == SEVERITY_FAIL ? VERDICT_FAIL : VERDICT_WARN);
    }
    json_array_foreach(gaps, index, entry)
        add_claim(&claims, entry, VERDICT_INCOMPLETE);
    return claims;
}

/* From each host's name to its verdict. */
static json_t *judge_hosts(const struct record *record)
{
    struct verdict *verdict = diagnose(record);
    json_t *hosts = json_object();
    LIST_EACH(const struct node, node, record->nodes) {
        json_int_t kind = verdict_status(verdict, node, NULL);
        if (kind >= json_integer_value(json_object_get(hosts, node->host)))
            json_object_set_new_nocheck(hosts, node->host, json_integer(kind));
    }
    verdict_destroy(verdict);
    return hosts;
}

int claims_check(const claim_list *claims, const struct record *record, struct error *error)
{
    if (!claims->count)
        return 0;
    json_t *hosts = judge_hosts(record);
    int status = 0;
    LIST_EACH(const struct claim, claim, *claims) {
        const json_t *now = json_object_get(hosts, claim->host);
        if (status == 0 && now && json_integer_value(now) < claim->kind)
            status = error_set(error,
                               "it lists %.32s on %.64s, which its nodes do not show: "
                               "it was edited or cut down; use the file as it was saved",
                               claim->id, claim->host);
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
