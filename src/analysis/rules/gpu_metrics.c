/* Each metric's peak, tolerance and finding, and what makes GPUs alike for it. */
#include "analysis/rules/gpu_metrics.h"

#include "analysis/rules/pcie_links.h"
#include "base/text.h"

enum trait_set trait_set_of(enum metric_id metric)
{
    switch (metric_infos[metric].check) {
    case CHECK_MEMORY_BANDWIDTH:
    case CHECK_MEMORY_SWEEP:
        return TRAITS_MEMORY;
    case CHECK_GEMM:
    case CHECK_SUSTAINED:
    case CHECK_BURN:
        return TRAITS_COMPUTE;
    case CHECK_HOST_BANDWIDTH:
        return metric == METRIC_H2D || metric == METRIC_D2H || metric == METRIC_BIDIRECTIONAL
                   ? TRAITS_HOST_LINK
                   : TRAITS_HOST_UPLINK;
    default:
        return TRAITS_MODEL;
    }
}

double metric_tolerance(enum metric_id metric)
{
    /* The sweep is there to find wrong data and is timed only once, so its speed is noisy. */
    if (metric == METRIC_SWEEP || metric_infos[metric].lower_is_better)
        return 0;
    return trait_set_of(metric) == TRAITS_COMPUTE ? 0.10 : 0.05;
}

enum cause_id speed_cause(enum metric_id metric)
{
    switch (metric_infos[metric].check) {
    case CHECK_MEMORY_BANDWIDTH:
    case CHECK_MEMORY_SWEEP:
        return CAUSE_MEMORY_SLOW;
    case CHECK_HOST_BANDWIDTH:
        return CAUSE_HOST_COPY_SLOW;
    case CHECK_LATENCY:
        return CAUSE_LATENCY_HIGH;
    case CHECK_PEER:
        return CAUSE_PEER_SLOW;
    default:
        return CAUSE_COMPUTE_SLOW;
    }
}

bool gpu_speed_exempt(const struct gpu *gpu)
{
    return gpu->parent_uuid || gpu->inventory.mps_client;
}

static bool is_remote(const struct node *node, const struct gpu *gpu)
{
    return node->launch.cores > 0 && gpu->locality.cpus && gpu->locality.cores == 0;
}

bool measured_from_far_cpus(enum metric_id metric, const struct node *node, const struct gpu *gpu)
{
    enum check_id check = metric_infos[metric].check;
    return (check == CHECK_HOST_BANDWIDTH || check == CHECK_LATENCY) && is_remote(node, gpu);
}

static void add_trait(char **traits, const char *format, struct fact fact, double unit)
{
    if (fact_known(fact))
        text_append(traits, ", ", format, fact.value / unit);
}

static void add_device_traits(char **traits, const struct gpu *gpu)
{
    add_trait(traits, "%.0f GiB", gpu->inventory.memory_bytes, 1 << 30);
    add_trait(traits, "%.0f W", gpu->state.power_limit_w, 1);
}

/* Uses the slot's maximum, so that a degraded link is still compared with healthy ones. */
static void add_link_traits(char **traits, const struct node *node, const struct gpu *gpu)
{
    const struct pcie_link *link = &gpu->state.pcie;
    if (gpu->state.coherent_host_link)
        text_append(traits, ", ", "coherent link");
    else if (fact_known(link->max_generation) && fact_known(link->max_width))
        text_append(traits, ", ", "Gen%.0f x%.0f", link->max_generation.value,
                    link->max_width.value);
    if (is_remote(node, gpu))
        text_append(traits, ", ", "far CPUs");
    /* The host's CPUs and memory affect the speed as much as the link does. */
    if (node->system.product)
        text_append(traits, ", ", "%s", node->system.product);
}

static void add_sharing_traits(char **traits, const struct node *node, const struct gpu *gpu)
{
    int copying = 0, on_socket = 0;
    LIST_EACH(const struct gpu, other, node->gpus) {
        bool copied = fact_known(other->metrics[METRIC_H2D_TOGETHER]);
        copying += copied;
        on_socket += copied && text_equal(other->locality.cpus, gpu->locality.cpus);
    }
    text_append(traits, ", ", "%d at once, %d a socket", copying, on_socket);
    add_trait(traits, "%.0f an uplink", gpu->locality.uplink_sharers, 1);
}

char *traits_describe(enum trait_set set, const struct node *node, const struct gpu *gpu)
{
    char *traits = NULL;
    if (gpu->parent_uuid || gpu->inventory.mps_client)
        text_set(&traits, "%s", gpu->parent_uuid ? "MIG" : "MPS");
    if (set == TRAITS_MEMORY || set == TRAITS_COMPUTE)
        add_device_traits(&traits, gpu);
    /* On GDDR the check bits take a share of the bandwidth. */
    if (set == TRAITS_MEMORY && fact_or(gpu->state.ecc_enabled, 1) == 0)
        text_append(&traits, ", ", "ECC off");
    if (set == TRAITS_HOST_LINK || set == TRAITS_HOST_UPLINK)
        add_link_traits(&traits, node, gpu);
    if (set == TRAITS_HOST_UPLINK)
        add_sharing_traits(&traits, node, gpu);
    return traits ? traits : xstrdup("");
}

static double link_gb_s(const struct pcie_link *link)
{
    double under_load = pcie_gb_s(link->generation, link->width);
    return under_load > 0 ? under_load : pcie_gb_s(link->max_generation, link->max_width);
}

double metric_peak(enum metric_id metric, const struct gpu *gpu)
{
    const struct inventory *inventory = &gpu->inventory;
    if (inventory->integrated)
        return 0;
    /* Two transfers a clock. */
    if (metric == METRIC_MEMORY)
        return 2 * fact_or(inventory->memory_clock_khz, 0) * 1e3 *
               fact_or(inventory->memory_bus_bits, 0) / 8 / 1e9;
    bool one_way_alone = metric == METRIC_H2D || metric == METRIC_D2H;
    return one_way_alone && !gpu->state.coherent_host_link ? link_gb_s(&gpu->state.pcie) : 0;
}
