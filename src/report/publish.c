/* SKELETON */
#include "report/publish.h"

#include "diagnose/verdict.h"
#include "util/file.h"

static const struct option_row rows[] = {
    {"json", 0, NULL, option_flag, offsetof(struct output, json), "print JSON in place of text"},
};

struct option_group output_options(struct output *output)
{
    return OPTION_GROUP(rows, output);
}

static void write_json(FILE *out, const void *record)
{
    struct verdict *verdict = diagnose(record);
    json_t *json = layout_encode(&record_layout, record), *findings = json_array();
    for (size_t i = 0; i < verdict->findings.count; i++) {
        const struct finding *f = verdict->findings.at[i];
        json_array_append_new(findings,
                              json_pack("{ssssssss?ssss}", "id", causes[f->cause].id, "severity",
                                        severity_name(f->severity), "host", f->node->host, "gpu",
                                        f->bus_id ? pci_format(f->bus_id).text : NULL, "evidence",
                                        f->evidence, "fix", f->fix));
    }
    json_object_set_new(json, "schema", json_integer(RECORD_SCHEMA));
    json_object_set_new(json, "verdict", json_string(verdict_kind_name(verdict->kind)));
    json_object_set_new(json, "findings", findings);
    json_dumpf(json, out, JSON_INDENT(1));
    fflush(out);
}

int publish(const struct output *output, const struct record *record)
{
    (void)output;
    write_json(stdout, record);
    return verdict_exit_status(diagnose(record));
}

int publish_files(const struct output *output, const struct record *record)
{
    (void)output, (void)record;
    return 0;
}

int publish_json_file(const char *path, const struct record *record, struct error *error)
{
    return file_replace(path, write_json, record, error);
}
