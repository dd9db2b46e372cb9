#include "runtime/job_messages.h"

static const char *objection_name(int value)
{
    static const char *const names[] = {"none", "cannot-save", "bad-input"};
    return NAME_AT(names, value);
}

static const struct field mpi_library_fields[] = {
    MESSAGE_FIELD(struct mpi_library, name),
    MESSAGE_FIELD(struct mpi_library, srun_plug_in),
    MESSAGE_FIELD(struct mpi_library, can_start),
};
const struct schema mpi_library_schema = SCHEMA(mpi_library, mpi_library_fields);

static const struct field join_order_fields[] = {
    MESSAGE_FIELD(struct join_order, host),
    MESSAGE_FIELD(struct join_order, local_rank),
    MESSAGE_ENUM(struct join_order, objection, objection_name),
};
const struct schema join_order_schema = SCHEMA(join_order, join_order_fields);

static const struct schema job_node_schema = MESSAGE_SCHEMA(
    job_node, MESSAGE_FIELD(struct job_node, rank), MESSAGE_FIELD(struct job_node, host));

static const struct field job_layout_fields[] = {
    MESSAGE_FIELD(struct job_layout, rank),
    MESSAGE_FIELD(struct job_layout, size),
    MESSAGE_FIELD(struct job_layout, node),
    MESSAGE_LIST(struct job_layout, nodes, job_node_schema),
    MESSAGE_FIELD(struct job_layout, local_rank),
    MESSAGE_FIELD(struct job_layout, local_size),
    MESSAGE_FIELD(struct job_layout, node_key),
    MESSAGE_FIELD(struct job_layout, id),
    MESSAGE_ENUM(struct job_layout, objection, objection_name),
    MESSAGE_FIELD(struct job_layout, takes_device_buffers),
};
const struct schema job_layout_schema = SCHEMA(job_layout, job_layout_fields);

static const struct field job_message_fields[] = {
    MESSAGE_FIELD(struct job_message, rank),
    MESSAGE_FIELD(struct job_message, node),
    MESSAGE_FIELD(struct job_message, message),
};
const struct schema job_message_schema = SCHEMA(job_message, job_message_fields);

const struct schema leave_order_schema =
    MESSAGE_SCHEMA(leave_order, MESSAGE_FIELD(struct leave_order, drain));
const struct schema abort_order_schema =
    MESSAGE_SCHEMA(abort_order, MESSAGE_FIELD(struct abort_order, status));
