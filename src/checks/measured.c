#include "checks/measured.h"

static const struct field measured_fields[] = {
    FIELD_STRUCT(struct measured, result, result_layout, NULL),
    FIELD_AT(struct measured, metrics, NULL, .kind = VALUE_FACT, .shape = SHAPE_KEYED,
             .names = metric_name),
    FIELD_STRUCT(struct measured, inventory, inventory_layout, NULL),
    FIELD_STRUCT(struct measured, coverage, coverage_layout, NULL),
    FIELD(struct measured, halt, NULL),
};
const struct layout measured_layout = LAYOUT(measured, measured_fields);
