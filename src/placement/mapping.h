/* The best binding of a node's ranks. GPUs are indexes into node->other_gpus. */
#pragma once

#include "placement/devices.h"
#include "placement/shares.h"
#include "placement/visible.h"

struct mapping {
    const struct machine *machine;
    const struct node *node;
    gpu_order pool;     /* the GPUs to divide */
    struct bitset cpus; /* the CPUs to divide */
    port_list ports;
    int threads; /* that each rank means to run; 0 if it does not say */
};

/*
 * For this process, which it describes in `node`: the GPUs that were granted
 * and, unless `any_gpu`, that its CUDA_VISIBLE_DEVICES lists; and the CPUs that were granted.
 */
struct mapping mapping_here(struct node *node, bool any_gpu);

/* For all of another machine. Fills node->other_gpus. */
struct mapping mapping_of_machine(const struct machine *machine, struct node *node);

void mapping_release(struct mapping *mapping);

struct binding {
    gpu_order gpus;
    struct bitset cpus;
    struct bitset main_cpus; /* those of `cpus` that were chosen for its first GPU */
};

typedef LIST(struct binding) binding_list;

/* One for each rank. The pool must not be empty. */
binding_list mapping_divide(const struct mapping *mapping, size_t ranks);
void bindings_release(binding_list *bindings);

/*
 * The cores that the pool's GPUs get when the cores are divided among all of `peers`, one rank for
 * each. For a rank that has the pool to itself.
 */
struct bitset mapping_cpus_among(const struct mapping *mapping, const pci_address *peers,
                                 size_t peer_count);

enum distance mapping_distance(const struct mapping *mapping, const struct bitset *cpus,
                               size_t gpu);

/* The nearest ports of those GPUs, as "mlx5_0:1,mlx5_1:1", or NULL. The caller frees it. */
char *mapping_ports(const struct mapping *mapping, const gpu_order *gpus);
