/* How many NVLinks are up, where they lead, and their errors. */
#include "device/nvidia/probe.h"

struct links_up {
    unsigned at[NVML_NVLINK_MAX_LINKS];
    size_t count;
};

/* Each generation answers for its own fields alone. */
static const unsigned error_fields[] = {FIELD_NVLINK_REPLAYS, FIELD_NVLINK_RECOVERIES,
                                        FIELD_NVLINK_CRC_ERRORS, FIELD_NVLINK5_RECEIVE_ERRORS,
                                        FIELD_NVLINK5_RECOVERIES};
static const nvmlNvLinkErrorCounter_t older_counters[] = {
    NVML_NVLINK_ERROR_DL_REPLAY, NVML_NVLINK_ERROR_DL_RECOVERY, NVML_NVLINK_ERROR_DL_CRC_FLIT,
    NVML_NVLINK_ERROR_DL_CRC_DATA};

static void add(struct fact *sum, struct fact part)
{
    if (fact_known(part))
        *sum = fact_of(fact_or(*sum, 0) + part.value);
}

/* Gives their number, or "unsupported" if no link answers. */
static struct fact find_links(struct probe *probe, struct links_up *up)
{
    struct fact active = fact_unsupported();
    for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; link++) {
        struct fact state;
        READ(probe, state, nvmlEnableState_t, nvmlDeviceGetNvLinkState, probe->handle, link);
        bool is_up = fact_or(state, 0) > 0;
        if (fact_known(state))
            add(&active, fact_of(is_up));
        if (is_up)
            up->at[up->count++] = link;
    }
    return active;
}

static struct fact count_errors(struct probe *probe, const struct links_up *up)
{
    nvmlFieldValue_t fields[NVML_NVLINK_MAX_LINKS * COUNT_OF(error_fields)];
    size_t count = 0;
    for (size_t link = 0; link < up->count; link++)
        for (size_t i = 0; i < COUNT_OF(error_fields); i++)
            fields[count++] =
                (nvmlFieldValue_t){.fieldId = error_fields[i], .scopeId = up->at[link]};
    probe_fields(probe, fields, count);
    struct fact errors = fact_unsupported();
    for (size_t i = 0; i < count; i++)
        add(&errors, nvml_field_fact(&fields[i]));
    if (fact_known(errors))
        return errors;

    for (size_t link = 0; link < up->count; link++)
        for (size_t i = 0; i < COUNT_OF(older_counters); i++) {
            struct fact part;
            READ(probe, part, unsigned long long, nvmlDeviceGetNvLinkErrorCounter, probe->handle,
                 up->at[link], older_counters[i]);
            add(&errors, part);
        }
    return errors;
}

static void add_peer(struct probe *probe, unsigned link)
{
    nvmlPciInfo_t pci = {0};
    ASK(probe, nvmlDeviceGetNvLinkRemotePciInfo, probe->handle, link, &pci);
    pci_address peer = pci_parse(pci.busId);
    if (peer)
        *LIST_ADD(probe->gpu.state.nvlink_peers) = peer;
}

static void describe_links(struct probe *probe, const struct links_up *up)
{
    struct device_state *state = &probe->gpu.state;
    struct fact mb_s = probe_field(probe, FIELD_NVLINK_SPEED, up->at[0]);
    if (!fact_known(mb_s))
        mb_s = probe_field(probe, NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON, 0);
    if (fact_or(mb_s, 0) > 0)
        state->nvlink_gb_s = fact_of(mb_s.value / 1000);
    int to_cpu = 0;
    /* A GPU's links all lead to switches, or none does. */
    for (size_t link = 0; link < up->count && !state->on_nvswitch; link++) {
        nvmlIntNvLinkDeviceType_t far_end = NVML_NVLINK_DEVICE_TYPE_UNKNOWN;
        ASK(probe, nvmlDeviceGetNvLinkRemoteDeviceType, probe->handle, up->at[link], &far_end);
        state->on_nvswitch |= far_end == NVML_NVLINK_DEVICE_TYPE_SWITCH;
        to_cpu += far_end == NVML_NVLINK_DEVICE_TYPE_IBMNPU;
        if (far_end == NVML_NVLINK_DEVICE_TYPE_GPU)
            add_peer(probe, up->at[link]);
    }
    state->coherent_host_link |= to_cpu > 0;
    if (to_cpu && fact_known(state->nvlink_gb_s))
        state->coherent_link_gb_s = fact_of(to_cpu * state->nvlink_gb_s.value);
}

void probe_read_nvlinks(struct probe *probe)
{
    struct device_state *state = &probe->gpu.state;
    if (state->nvlinks_active.kind == FACT_UNSUPPORTED)
        return;
    struct links_up up = {0};
    struct fact active = find_links(probe, &up);
    if (probe_lost(probe))
        return;
    /* A link that was down at any time counts as down. */
    bool first = !fact_known(state->nvlinks_active);
    bool fewest = first || (double)up.count < state->nvlinks_active.value;
    if (fewest) {
        state->nvlinks_active = first ? active : fact_of((double)up.count);
        state->nvlink_peers.count = 0;
    }
    if (!up.count)
        return;
    if (fewest)
        describe_links(probe, &up);
    struct fact errors = count_errors(probe, &up);
    if (fact_known(errors) && !fact_known(state->nvlink_errors_grown))
        state->nvlink_errors_grown = fact_of(0);
    counter_note_growth(&state->nvlink_errors_grown, state->nvlink_errors, errors);
    state->nvlink_errors = errors;
}
