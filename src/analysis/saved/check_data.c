/* Copies the data that belongs with a check's result into a merged node. */
#include "analysis/saved/check_data.h"

#include <stdlib.h>

void copy_over(const struct schema *schema, const void *from, void *to)
{
    schema_release(schema, to);
    schema_copy(schema, from, to);
}

static void take_series(const struct gpu *from, struct gpu *to)
{
    to->series.count = 0;
    LIST_EACH(const struct state_sample, sample, from->series)
        *LIST_ADD(to->series) = *sample;
}

static void take_free_memory(const struct coverage *from, struct coverage *to)
{
    to->free_bytes = from->free_bytes;
    free(to->headroom_reason);
    to->headroom_reason = xstrdup(from->headroom_reason);
}

void check_data_copy_gpu(const struct gpu *from, enum check_id check, struct gpu *to)
{
    for (int metric = 0; metric < GPU_METRIC_COUNT; metric++)
        if (metric_infos[metric].check == check)
            to->metrics[metric] = from->metrics[metric];
    if (check == CHECK_STATE) {
        copy_over(&device_state_schema, &from->state, &to->state);
    } else if (check == CHECK_CONTEXT && fact_known(from->inventory.sms)) {
        copy_over(&inventory_schema, &from->inventory, &to->inventory);
    } else if (check == CHECK_ALLOCATION) {
        take_free_memory(&from->coverage, &to->coverage);
        to->coverage.allocated_bytes = from->coverage.allocated_bytes;
    } else if (check == CHECK_MEMORY_SWEEP) {
        take_free_memory(&from->coverage, &to->coverage);
        to->coverage.swept_bytes = from->coverage.swept_bytes;
    } else if (check == CHECK_HOST_BANDWIDTH) {
        to->locality.cores = from->locality.cores;
    } else if (check == CHECK_SM) {
        to->coverage.sms_tested = from->coverage.sms_tested;
    } else if ((check == CHECK_SUSTAINED || check == CHECK_BURN) && from->series.count) {
        take_series(from, to);
    }
}

void history_add_run(struct node *merged, struct past_run origin)
{
    LIST_EACH(const struct past_run, known, merged->history.runs)
        if (known->started == origin.started)
            return;
    *LIST_ADD(merged->history.runs) = origin;
}

static void take_ports(const struct links *from, struct links *to)
{
    LIST_EACH(struct rdma_port, port, to->ports)
        schema_release(&rdma_port_schema, port);
    to->ports.count = 0;
    LIST_EACH(const struct rdma_port, port, from->ports)
        schema_copy(&rdma_port_schema, port, LIST_ADD(to->ports));
}

static void take_port_results(const struct links *from, struct links *to)
{
    LIST_EACH(struct rdma_port, port, to->ports) {
        const struct rdma_port *tested = links_find_port(from, port->name);
        if (!tested)
            continue;
        copy_over(&result_schema, &tested->result, &port->result);
        port->sent_bytes = tested->sent_bytes;
        free(port->gpu);
        port->gpu = xstrdup(tested->gpu);
    }
}

/* Copies the field of struct links that lies at that offset. */
static void take_field(const struct links *from, size_t offset, struct links *to)
{
    for (size_t i = 0; i < links_schema.field_count; i++)
        if (links_schema.fields[i].offset == offset)
            copy_over(&(struct schema){.fields = &links_schema.fields[i], .field_count = 1}, from,
                      to);
}

void check_data_copy_links(const struct links *from, enum check_id check, struct links *to)
{
    if (check == CHECK_STATE) {
        take_ports(from, to);
    } else if (check == CHECK_NIC) {
        take_port_results(from, to);
    } else if (check == CHECK_NCCL) {
        take_field(from, offsetof(struct links, nccl_version), to);
        take_field(from, offsetof(struct links, nccl_node), to);
        take_field(from, offsetof(struct links, nccl_job), to);
    } else if (check == CHECK_MPI_GPU) {
        take_field(from, offsetof(struct links, device_mpi), to);
    }
}

const struct links *links_of_part(struct part_in_run from)
{
    return from.shelved ? &from.shelved->links : &from.run->links;
}

struct shelved *shelve_attempt(const struct attempt *attempt, enum check_id check,
                               struct node *merged)
{
    struct shelved *shelved = LIST_ADD(merged->history.shelved);
    shelved->check = check;
    shelved->fails = attempt->severity == SEVERITY_FAIL;
    shelved->warns = attempt->severity == SEVERITY_WARN;
    schema_copy(&result_schema, attempt->result, &shelved->result);
    shelved->result.outcome = attempt->outcome;
    shelved->result.started = attempt->origin.started;
    shelved->result.runs = shelved->result.failed_runs = 0;
    history_add_run(merged, attempt->origin);

    const struct gpu *gpu = attempt->from.gpu;
    if (gpu) {
        shelved->gpu.bus_id = gpu->bus_id;
        shelved->gpu.uuid = xstrdup(gpu->uuid);
        shelved->gpu.parent_uuid = xstrdup(gpu->parent_uuid);
        check_data_copy_gpu(gpu, check, &shelved->gpu);
    } else {
        take_ports(links_of_part(attempt->from), &shelved->links);
        check_data_copy_links(links_of_part(attempt->from), check, &shelved->links);
    }
    return shelved;
}

void shelve_hidden_attempts(const struct merged_check *check_result, enum check_id check,
                            struct node *merged)
{
    LIST_EACH(const struct attempt, attempt, check_result->open) {
        bool shown = attempt->from.run == check_result->from.run &&
                     attempt->from.shelved == check_result->from.shelved;
        /* Faults between nodes are kept as paths instead, by merge_links.c. */
        bool in_paths = attempt->severity && (check == CHECK_NETWORK || check == CHECK_NIC);
        if (!shown && !in_paths)
            shelve_attempt(attempt, check, merged);
    }
}
