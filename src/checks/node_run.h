/* The node under test, as its leader holds it: each granted GPU with its worker. */
#pragma once

#include "model/record.h"
#include "runtime/worker_pool.h"

struct station {
    struct gpu *gpu;
    struct hand *hand;
    char *halted; /* why this GPU gets no further work, or NULL */
    enum check_id ordered;
    double ordered_at;
};

struct rig {
    struct node *node;
    LIST(struct station) stations; /* one for each of node->gpus, in order */
    /*
     * For each local rank, a worker that has started CUDA in that rank's environment; NULL for a
     * silent rank. Ranks with equal views share one. One that sees a single GPU is also that GPU's
     * hand.
     */
    struct hand **scouts;
    struct hand *early_scout;
    struct watch *watch; /* checks/monitor/monitor.h */
};

/* Starts the check on this GPU, unless it is halted. Takes `order`, which may be NULL. */
void station_order(const struct rig *rig, struct station *station, enum check_id check,
                   json_t *order);

/*
 * Waits for that order, and adds its result and figures to the GPU's record. Gives what the check
 * put into its `answer`, for the caller to free; NULL if the worker was halted or is lost.
 */
json_t *station_collect(struct station *station);

/* Ends the GPU's work and its worker. Its remaining checks count as not run, for this reason. */
void station_halt(struct station *station, const char *format, ...) PRINTF_LIKE(2, 3);

/* Both take `order`, which may be NULL. */
void rig_run_together(struct rig *rig, enum check_id check, json_t *order);
void rig_run_in_turn(struct rig *rig, enum check_id check, json_t *order);

/* Ends every GPU's worker and every scout. */
void rig_dismiss_all(const struct rig *rig);

/* The two halves of the above, for a check that gives one GPU's work to another hand. */
void rig_order_hand(const struct rig *rig, struct hand *hand, const struct gpu *gpu,
                    enum check_id check, json_t *order);
void rig_record_loss(const struct hand *hand, struct result *result);
