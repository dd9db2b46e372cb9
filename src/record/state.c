#include "record/state.h"

static const struct field pcie_link_fields[] = {
    FIELD(struct pcie_link, generation, "The highest seen under load"),
    FIELD(struct pcie_link, width, "The widest seen under load"),
    FIELD(struct pcie_link, max_generation, "What the GPU and its slot allow"),
    FIELD(struct pcie_link, max_width, "What the GPU and its slot allow"),
};
const struct layout pcie_link_layout = LAYOUT(pcie_link, pcie_link_fields);

static const struct field state_sample_fields[] = {
    FIELD(struct state_sample, at_s, "Seconds since the load began"),
    FIELD(struct state_sample, power_w, "Power draw"),
    FIELD(struct state_sample, temperature_c, "Core temperature"),
    FIELD(struct state_sample, sm_clock_mhz, "SM clock"),
    FIELD(struct state_sample, tflop_s, "GEMM rate"),
};
const struct layout state_sample_layout = LAYOUT(state_sample, state_sample_fields);

static const struct field device_state_fields[] = {
    FIELD(struct device_state, nvml_index, "The GPU's number in nvidia-smi"),
    FIELD(struct device_state, minor, "Its number in /dev"),
    FIELD(struct device_state, vbios, "VBIOS version"),
    FIELD(struct device_state, ecc_enabled, "1 if ECC is on"),
    FIELD(struct device_state, power_limit_w, "The enforced power limit"),
    FIELD_SPARSE(struct device_state, coherent_host_link,
                 "Host copies go over NVLink or C2C, not PCIe"),
    FIELD_STRUCT(struct device_state, pcie, pcie_link_layout, "The GPU's own link"),
    FIELD(struct device_state, nvlinks_active, "NVLinks that are up"),
    FIELD(struct device_state, nvlink_gb_s, "The rate of each, one way"),
    FIELD(struct device_state, nvlink_errors, "Errors counted on them since the driver was loaded"),
    FIELD(struct device_state, nvlink_errors_grown, "Those counted during the run"),
    FIELD_SPARSE(struct device_state, on_nvswitch, "The node joins its GPUs through NVSwitch"),
};
const struct layout device_state_layout = LAYOUT(device_state, device_state_fields);
