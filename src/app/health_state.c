#include "app/health_state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    MEMO_VERSION = 1,
    MEMO_LIMIT_BYTES = 1 << 20,
};

static const struct field memo_gpu_fields[] = {
    FIELD(struct memo_gpu, uuid, "Of the whole GPU"),
    FIELD_AT(struct memo_gpu, counters, "As last read", .shape = SHAPE_KEYED, .names = counter_name,
             .kind = VALUE_FACT),
    FIELD(struct memo_gpu, nvlink_errors, "As last read"),
};
static const struct layout memo_gpu_layout = LAYOUT(memo_gpu, memo_gpu_fields);

static const struct field memo_fields[] = {
    FIELD(struct memo, health_state, "The format's version"),
    FIELD(struct memo, host, "Whose state it is"),
    FIELD(struct memo, boot_id, "The boot that the times and counters belong to"),
    FIELD(struct memo, log_read_to_s, "The time of the last kernel log record that was read"),
    FIELD_VALUES(struct memo, bus_ids, "The GPUs on the bus, when there were most"),
    FIELD_LIST(struct memo, gpus, memo_gpu_layout, "Their counters"),
};
const struct layout memo_layout = LAYOUT(memo, memo_fields);

static int parse(const char *path, const char *host, struct memo *memo, struct error *error)
{
    char *text = file_read_text("%s", path);
    json_error_t cause;
    json_t *json = json_loads(text_or(text, ""), 0, &cause);
    int status = json ? layout_decode(&memo_layout, json, memo, error)
                      : error_set(error, "line %d: %s", cause.line, cause.text);
    json_decref(json);
    free(text);
    if (status == 0 && memo->health_state != MEMO_VERSION)
        return error_set(error, "it is no state file of this version");
    if (status == 0 && !text_equal(memo->host, host))
        return error_set(error, "it is the state of host %s", text_or(memo->host, "?"));
    return status;
}

static int move_aside(const char *path, struct error *error)
{
    char *aside = xasprintf("%s.bad", path);
    int status = rename(path, aside);
    if (status == 0)
        complain("%s: %s; moved it to %s, and starting afresh", path, error->text, aside);
    else
        error_set(error, "%s: %s; cannot move it aside: %s", path, error->text, strerror(errno));
    free(aside);
    return status;
}

int memo_load(const char *path, const char *host, struct memo *memo, struct error *error)
{
    struct stat file;
    if (stat(path, &file) != 0 || (S_ISREG(file.st_mode) && file.st_size == 0))
        return 0;
    if (!S_ISREG(file.st_mode) || file.st_size > MEMO_LIMIT_BYTES)
        return error_set(error, "%s: a state file is a regular file of at most 1 MiB", path);
    if (access(path, R_OK) != 0)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    if (parse(path, host, memo, error) == 0)
        return 0;
    layout_release(&memo_layout, memo);
    return move_aside(path, error);
}

static struct memo_gpu *entry_for(struct memo *memo, const char *uuid)
{
    LIST_EACH(struct memo_gpu, entry, memo->gpus)
        if (text_equal(entry->uuid, uuid))
            return entry;
    struct memo_gpu *entry = LIST_ADD(memo->gpus);
    entry->uuid = xstrdup(uuid);
    return entry;
}

static void compare(struct fact *kept, bool comparable, struct fact now, struct fact *grown)
{
    if (comparable && kept->value >= 0)
        counter_note_growth(grown, *kept, now);
    if (fact_known(now) || !comparable)
        *kept = now;
}

/* A GPU that has gone stays expected, until as many are back or the file is removed. */
static void compare_bus(struct memo *memo, struct system *system)
{
    if (system->bus_gpus.count >= memo->bus_ids.count) {
        bool first_call = !memo->bus_ids.count;
        memo->bus_ids.count = 0;
        LIST_EACH(const struct bus_gpu, gpu, system->bus_gpus)
            *LIST_ADD(memo->bus_ids) = gpu->bus_id;
        if (first_call)
            return;
    }
    LIST_EACH(const pci_address, bus_id, memo->bus_ids)
        *LIST_ADD(system->earlier_bus_ids) = *bus_id;
}

void memo_compare(struct memo *memo, struct node *node)
{
    bool same_boot = text_equal(memo->boot_id, node->system.boot_id);
    compare_bus(memo, &node->system);
    LIST_EACH(struct gpu, gpu, node->gpus) {
        if (!gpu->uuid)
            continue;
        struct memo_gpu *entry = entry_for(memo, text_or(gpu->parent_uuid, gpu->uuid));
        struct device_state *state = &gpu->state;
        for (int id = 0; id < COUNTER_COUNT; id++)
            compare(&entry->counters[id], same_boot || counter_infos[id].lifetime,
                    state->counters[id], &state->grown[id]);
        compare(&entry->nvlink_errors, same_boot, state->nvlink_errors,
                &state->nvlink_errors_grown);
    }
    memo->health_state = MEMO_VERSION;
    text_set(&memo->host, "%s", node->host);
    free(memo->boot_id);
    memo->boot_id = xstrdup(node->system.boot_id);
}

static void write_memo(FILE *out, const void *memo)
{
    json_t *json = layout_encode(&memo_layout, memo);
    json_dumpf(json, out, JSON_INDENT(1));
    fputc('\n', out);
    json_decref(json);
}

int memo_save(const char *path, const struct memo *memo, struct error *error)
{
    return file_replace(path, write_memo, memo, error);
}
