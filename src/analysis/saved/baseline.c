#include "analysis/saved/baseline.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/saved/departure.h"
#include "analysis/saved/merge.h"
#include "base/text.h"

struct baseline_run {
    struct record record;
    json_t *by_uuid, *by_host; /* to the position of the node */
};

static struct baseline_run *index_record(struct record record)
{
    struct baseline_run *run = xcalloc(1, sizeof *run);
    *run = (struct baseline_run){record, json_object(), json_object()};
    LIST_EACH(const struct node, node, record.nodes) {
        json_t *position = json_integer(node - record.nodes.at);
        LIST_EACH(const struct gpu, gpu, node->gpus)
            if (gpu->uuid)
                json_object_set_nocheck(run->by_uuid, gpu->uuid, position);
        json_object_set_new_nocheck(run->by_host, node->host, position);
    }
    return run;
}

struct baseline_run *baseline_load(const char *path, struct error *error)
{
    struct archive archive = {0};
    archive_add(&archive, path);
    archive_read(&archive);
    int status = 0;
    LIST_EACH(const struct saved_file, file, archive.files)
        if (file->problem && status == 0)
            status = error_set(error, "%s: %s", file->path, file->problem);
    struct baseline_run *run = index_record(merge_archive(&archive, &(struct expectations){0}));
    archive_release(&archive);
    if (status == 0 && !json_object_size(run->by_uuid))
        status = error_set(error, "%s: it holds no GPU to compare with", path);
    if (status == 0)
        return run;
    baseline_destroy(run);
    return NULL;
}

void baseline_destroy(struct baseline_run *run)
{
    schema_release(&record_schema, &run->record);
    json_decref(run->by_uuid);
    json_decref(run->by_host);
    free(run);
}

static const struct node *look_up(const struct baseline_run *run, const json_t *index,
                                  const char *key)
{
    const json_t *position = key ? json_object_get(index, key) : NULL;
    return position ? &run->record.nodes.at[json_integer_value(position)] : NULL;
}

static struct baseline describe(const struct node *node, const struct gpu *gpu)
{
    struct baseline baseline = {
        .found = true,
        .driver = xstrdup(node->system.driver_version),
        .vbios = xstrdup(gpu->state.vbios),
        .kernel = xstrdup(node->system.kernel),
        .power_limit_w = gpu->state.power_limit_w,
    };
    if (!gpu->inventory.mps_client)
        memcpy(baseline.metrics, gpu->metrics, sizeof baseline.metrics);
    for (int id = 0; id < COUNTER_COUNT; id++)
        if (counter_infos[id].lifetime)
            baseline.counters[id] = gpu->state.counters[id];
    return baseline;
}

void baseline_apply(const struct baseline_run *run, struct node *node)
{
    const struct node *before = look_up(run, run->by_host, node->host);
    LIST_EACH(struct gpu, gpu, node->gpus) {
        const struct node *home = look_up(run, run->by_uuid, gpu->uuid);
        schema_release(&baseline_schema, &gpu->baseline);
        if (!home)
            continue;
        gpu->baseline = describe(home, node_find_gpu(home, gpu->uuid));
        /* Of two nodes with one name, the one that had this GPU. */
        before = text_equal(home->host, node->host) ? home : before;
    }

    struct history *history = &node->history;
    history->has_baseline = true;
    LIST_EACH(struct past_gpu, past, history->baseline_only)
        free(past->uuid);
    history->baseline_only.count = 0;
    for (size_t i = 0; before && i < before->gpus.count; i++)
        if (card_is_gone(node, &before->gpus.at[i]))
            past_gpus_add(&history->baseline_only, &before->gpus.at[i]);
}
