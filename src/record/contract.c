#include "record/contract.h"

static const struct field contract_fields[] = {
    FIELD(struct contract, name, "The profile's node type"),
    FIELD(struct contract, gpus, "GPUs in the node"),
    FIELD(struct contract, pcie_width, "Of each GPU's link"),
    FIELD(struct contract, pcie_generation, "Of each GPU's link"),
    FIELD(struct contract, nvlinks, "Active on each GPU"),
    FIELD(struct contract, nics, "Active RDMA ports"),
    FIELD(struct contract, nic_gbit_s, "The rate of each"),
    FIELD(struct contract, peer_gb_s, "The least for a copy between two GPUs"),
    FIELD(struct contract, network_gb_s, "The least between two nodes"),
};
const struct layout contract_layout = LAYOUT(contract, contract_fields);

static const struct field baseline_fields[] = {
    FIELD_AT(struct baseline, metrics, "This GPU's figures in the earlier run",
             .shape = SHAPE_KEYED, .names = metric_name, .kind = VALUE_FACT),
};
const struct layout baseline_layout = LAYOUT(baseline, baseline_fields);
