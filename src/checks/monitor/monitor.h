/* The state of a node and its GPUs, from NVML, /sys and /proc, through a run. For the leader. */
#pragma once

#include "checks/node_run.h"

/*
 * Before the first CUDA call, and perhaps before MPI_Init: fills node->system and node->simulated,
 * and starts a survey of the GPUs. It does not wait for that.
 */
void watch_begin(struct rig *rig);

/* Whether a context may be created before it is known which GPU is ours. Waits for the survey. */
bool watch_may_open_early(struct rig *rig);

/*
 * Once node->ranks is known: puts each GPU or MIG slice that some rank can reach into
 * node->other_gpus, in PCI order.
 */
void watch_reach_all(struct rig *rig);

/*
 * Before the first check and each heavy one: halts the stations whose GPU someone else uses or
 * that must not be loaded. From the first call on, the stations' GPUs are sampled.
 */
void watch_neighbours(struct rig *rig);

/*
 * During a long load: brings each GPU's state up to date, and gives each station's power,
 * temperature and clock since the last call in samples[], which has an element for each.
 * Halts stations as watch_neighbours() does.
 */
void watch_sample(struct rig *rig, struct state_sample *samples);

/* The last reading, with the workers still there. Ends each GPU's state check. */
void watch_end(struct rig *rig);

/* Task "watch": the worker's side of the above. */
json_t *watch_task(const json_t *order);
