#include "checks/measured.h"

static const struct field measured_fields[] = {
    FIELD_STRUCT(struct measured, result, result_schema, NULL),
    FIELD_AT(struct measured, metrics, NULL, .kind = VALUE_FACT, .shape = SHAPE_KEYED,
             .names = metric_name),
    FIELD_STRUCT(struct measured, inventory, inventory_schema, NULL),
    FIELD_STRUCT(struct measured, coverage, coverage_schema, NULL),
    FIELD(struct measured, halt, NULL),
};
const struct schema measured_schema = SCHEMA(measured, measured_fields);
