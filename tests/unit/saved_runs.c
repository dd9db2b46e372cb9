#include "saved_runs.h"

#include <stdlib.h>

#include "analysis/saved/merge.h"
#include "analysis/saved/reader.h"
#include "analysis/saved/repairs.h"
#include "base/text.h"
#include "report/formats.h"
#include "unit.h"

static const double FIRST_DAY = 1800000000;

struct record files[FILE_LIMIT], merged;
size_t file_count;

static double today(void)
{
    return FIRST_DAY + DAY * (double)file_count;
}

struct record *add_run(struct synthetic plan)
{
    plan.nodes = plan.nodes ? plan.nodes : 2;
    plan.gpus = plan.gpus ? plan.gpus : 4;
    plan.started = today();
    files[file_count] = synthetic_record(plan);
    LIST_EACH(struct node, node, files[file_count].nodes) {
        node->uptime_s = DAY + plan.started - FIRST_DAY;
        if (plan.nodes > 1)
            node->launch.joined = (struct joined_job){xasprintf("job %zu", file_count), plan.nodes,
                                                      xasprintf("n[00001-%05d]", plan.nodes)};
    }
    return &files[file_count++];
}

struct record *add_standard_run(void)
{
    return add_run((struct synthetic){0});
}

struct record *add_copy(const struct record *record)
{
    schema_copy(&record_schema, record, &files[file_count]);
    return &files[file_count++];
}

struct gpu *gpu_of(const struct record *record, int node, int gpu)
{
    ck_assert_ptr_nonnull(record->nodes.at);
    return &record->nodes.at[node - 1].gpus.at[gpu];
}

void remove_files(void)
{
    while (file_count)
        schema_release(&record_schema, &files[--file_count]);
}

static void save_and_read(const struct record *record, struct archive *archive)
{
    struct record *read = &LIST_ADD(archive->files)->record;
    if (!record->nodes.count) {
        schema_copy(&record_schema, record, read);
        return;
    }
    char *text;
    size_t size;
    struct error error;
    FILE *out = open_memstream(&text, &size);
    struct verdict *verdict = diagnose(record);
    render_json(out, verdict);
    verdict_destroy(verdict);
    fclose(out);
    ck_assert_msg(reader_parse(text, size, read, &error) == 0, "%s", error.text);
    free(text);
}

struct record merge_some(struct record *const *records, size_t count)
{
    struct archive archive = {.read_at = today()};
    for (size_t i = 0; i < count; i++)
        save_and_read(records[i], &archive);
    struct record record = merge_archive(&archive, &(struct expectations){0});
    archive_release(&archive);
    return record;
}

void add_repair(int node, int gpu)
{
    struct archive archive = {.read_at = today()};
    for (size_t i = 0; i < file_count; i++)
        save_and_read(&files[i], &archive);
    struct record all = merge_histories(&archive);
    struct repair *repair = LIST_ADD(files[file_count].repairs);
    *repair = (struct repair){xstrdup(all.nodes.at[node - 1].host), .date = today()};
    if (gpu >= 0) {
        repair->bus_id = gpu_of(&all, node, gpu)->bus_id;
        repair->card = xstrdup(gpu_card(gpu_of(&all, node, gpu)));
    }
    repair_list_runs(repair, &all);
    file_count++;
    schema_release(&record_schema, &all);
    archive_release(&archive);
}

/* The newest first: the order of files must not matter. */
const char *merge(void)
{
    struct record *records[FILE_LIMIT];
    size_t count = file_count;
    for (size_t i = 0; i < count; i++)
        records[i] = &files[count - 1 - i];
    schema_release(&record_schema, &merged);
    merged = merge_some(records, count);
    return judged(&merged);
}

void corrupt(struct gpu *gpu, enum check_id check)
{
    result_add_mismatch(&gpu->checks[check], "pattern 1")->count = 1;
}

void keep_only_the_report(void)
{
    merge();
    for (size_t i = 0; i < file_count; i++)
        schema_release(&record_schema, &files[i]);
    schema_copy(&record_schema, &merged, files);
}

void hang(struct gpu *gpu, enum check_id check)
{
    result_fail(&gpu->checks[check], failure_of_hang("cuStreamSynchronize", 30));
}

void drop_last_gpu(struct node *node)
{
    const char *uuid = node->gpus.at[node->gpus.count - 1].uuid;
    size_t kept = 0;
    LIST_EACH(struct peer_path, path, node->links.peers) {
        if (text_equal(path->from, uuid) || text_equal(path->to, uuid))
            schema_release(&peer_path_schema, path);
        else
            node->links.peers.at[kept++] = *path;
    }
    node->links.peers.count = kept;
    schema_release(&gpu_schema, &node->gpus.at[--node->gpus.count]);
    schema_release(&bus_gpu_schema, &node->system.bus_gpus.at[--node->system.bus_gpus.count]);
    schema_release(&rank_schema, &node->ranks.at[--node->ranks.count]);
    LIST_EACH(struct rank, rank, node->ranks)
        schema_release(&cuda_device_schema, &rank->view.devices.at[--rank->view.devices.count]);
}

void rename_gpu(struct node *node, int place, const char *uuid)
{
    char **old = &node->gpus.at[place].uuid;
    LIST_EACH(struct peer_path, path, node->links.peers) {
        if (text_equal(path->from, *old))
            text_set(&path->from, "%s", uuid);
        if (text_equal(path->to, *old))
            text_set(&path->to, "%s", uuid);
    }
    LIST_EACH(struct rank, rank, node->ranks)
        text_set(&rank->view.devices.at[place].uuid, "%s", uuid);
    text_set(old, "%s", uuid);
}

void slow_paths(struct record *record, const char *host, const char *only_with)
{
    LIST_EACH(struct node, node, record->nodes)
        LIST_EACH(struct node_path, path, node->links.paths) {
            bool from = text_equal(node->host, host), to = text_equal(path->peer, host);
            if ((from || to) &&
                (!only_with || text_equal(from ? path->peer : node->host, only_with)))
                path->gb_s.value /= 2;
        }
}

void corrupt_paths(struct record *record, const char *host)
{
    LIST_EACH(struct node, node, record->nodes)
        LIST_EACH(struct node_path, path, node->links.paths)
            if (text_equal(node->host, host) || text_equal(path->peer, host)) {
                result_add_mismatch(&path->result, "host")->count = 1;
                node->checks[CHECK_NETWORK].outcome = OUTCOME_FAILED;
            }
}

void drop_node(struct record *record, int node)
{
    struct node *dropped = &record->nodes.at[node - 1];
    schema_release(&node_schema, dropped);
    memmove(dropped, dropped + 1, (record->nodes.count-- - node) * sizeof *dropped);
}

void keep_only_node(struct record *record, int node)
{
    for (int other = (int)record->nodes.count; other > 0; other--)
        if (other != node)
            drop_node(record, other);
}
