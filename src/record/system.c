#include "record/system.h"

static const struct field system_fields[] = {
    FIELD(struct system, boot_id, "Tells apart nodes of one name"),
    FIELD(struct system, kernel, "Linux release"),
    FIELD(struct system, driver_version, "Of the NVIDIA kernel module"),
    FIELD_SPARSE(struct system, virtual_machine, "The node is a VM"),
};
const struct layout system_layout = LAYOUT(system, system_fields);
