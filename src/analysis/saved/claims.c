#include "analysis/saved/claims.h"

#include <stdlib.h>

#include "analysis/rules/verdict.h"
#include "base/text.h"

struct listed_problem {
    char *host, *id;
    enum verdict_kind kind;
};

static const char *text_at(const json_t *object, const char *key, const char *if_absent)
{
    return text_or(json_string_value(json_object_get(object, key)), if_absent);
}

static void add_listed(problem_list *listed, const json_t *entry, enum verdict_kind kind)
{
    *LIST_ADD(*listed) =
        (struct listed_problem){text_clean(xstrdup(text_at(entry, "host", ""))),
                                text_clean(xstrdup(text_at(entry, "id", "a gap"))), kind};
}

problem_list gather_listed(const json_t *report)
{
    problem_list listed = {0};
    if (!text_equal(text_at(report, "version", MGPU_VERSION), MGPU_VERSION))
        return listed;
    const json_t *findings = json_object_get(report, "findings"), *entry;
    const json_t *gaps = json_object_get(report, "gaps");
    size_t index;
    json_array_foreach(findings, index, entry) {
        int severity = name_find(severity_name, text_at(entry, "severity", ""));
        if (severity >= SEVERITY_WARN)
            add_listed(&listed, entry, severity == SEVERITY_FAIL ? VERDICT_FAIL : VERDICT_WARN);
    }
    json_array_foreach(gaps, index, entry)
        add_listed(&listed, entry, VERDICT_INCOMPLETE);
    return listed;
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

int check_listed(const problem_list *listed, const struct record *record, struct error *error)
{
    if (!listed->count)
        return 0;
    json_t *hosts = judge_hosts(record);
    int status = 0;
    LIST_EACH(const struct listed_problem, problem, *listed) {
        const json_t *now = json_object_get(hosts, problem->host);
        if (status == 0 && now && json_integer_value(now) < problem->kind)
            status = error_set(error,
                               "it lists %.32s on %.64s, which its nodes do not show: "
                               "it was edited or cut down; use the file as it was saved",
                               problem->id, problem->host);
    }
    json_decref(hosts);
    return status;
}

void release_listed(problem_list *listed)
{
    LIST_EACH(struct listed_problem, problem, *listed) {
        free(problem->host);
        free(problem->id);
    }
    free(listed->at);
}
