/* The node under test, as its leader holds it: each granted GPU with its worker. */
#pragma once

#include "model/record.h"
#include "runtime/worker_pool.h"

struct gpu_slot {
    struct gpu *gpu;
    struct worker_ref *worker;
    char *halted; /* why this GPU gets no further work, or NULL */
    enum check_id ordered;
    double ordered_at;
};

struct node_run {
    struct node *node;
    LIST(struct gpu_slot) slots; /* one for each of node->gpus, in order */
    /*
     * For each local rank, a worker that has started CUDA in that rank's environment; NULL for a
     * silent rank. Ranks with equal views share one. One that sees a single GPU is also that GPU's
     * hand.
     */
    struct worker_ref **enumerators;
    struct worker_ref *first_enumerator;
    struct monitor *monitor; /* checks/monitor/monitor.h */
};

/* Starts the check on this GPU, unless it is halted. Takes `order`, which may be NULL. */
void slot_order(const struct node_run *run, struct gpu_slot *slot, enum check_id check,
                json_t *order);

/*
 * Waits for that order, and adds its result and figures to the GPU's record. Gives what the check
 * put into its `answer`, for the caller to free; NULL if the worker was halted or is lost.
 */
json_t *slot_collect(struct gpu_slot *slot);

/* Ends the GPU's work and its worker. Its remaining checks count as not run, for this reason. */
void slot_halt(struct gpu_slot *slot, const char *format, ...) PRINTF_LIKE(2, 3);

/* Both take `order`, which may be NULL. */
void run_on_all_gpus(struct node_run *run, enum check_id check, json_t *order);
void run_on_each_gpu(struct node_run *run, enum check_id check, json_t *order);

/* Ends every GPU's worker and every enumerator. */
void run_dismiss_workers(const struct node_run *run);

/* The two halves of the above, for a check that gives one GPU's work to another hand. */
void run_order_worker(const struct node_run *run, struct worker_ref *worker, const struct gpu *gpu,
                      enum check_id check, json_t *order);
void worker_record_loss(const struct worker_ref *worker, struct result *result);
