#include "record/inventory.h"

static const struct field inventory_fields[] = {
    FIELD(struct inventory, compute_capability, "Major and minor, as in 9.0"),
    FIELD(struct inventory, sms, "Multiprocessors"),
    FIELD(struct inventory, memory_bytes, "Device memory"),
    FIELD(struct inventory, memory_clock_khz, "Peak memory clock"),
    FIELD(struct inventory, memory_bus_bits, "Width of the memory bus"),
    FIELD_SPARSE(struct inventory, integrated, "The GPU shares the host's memory"),
    FIELD_SPARSE(struct inventory, mps_client, "The worker ran under MPS"),
};
const struct layout inventory_layout = LAYOUT(inventory, inventory_fields);

static const struct field coverage_fields[] = {
    FIELD(struct coverage, free_bytes, "Device memory that was free before the sweep"),
    FIELD(struct coverage, swept_bytes, "Device memory that the sweep wrote and verified"),
    FIELD(struct coverage, headroom_reason, "Why some free memory was left alone"),
    FIELD(struct coverage, sms_tested, "Distinct SMs that ran the known-answer work"),
};
const struct layout coverage_layout = LAYOUT(coverage, coverage_fields);
