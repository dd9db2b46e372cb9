/*
 * The workers that read NVML for the leader. One serves all the GPUs that its rank can reach. If it
 * hangs on one, each of the others gets its own, so that no number of hangs costs more than two
 * deadlines.
 */
#pragma once

#include "model/record.h"
#include "runtime/worker_pool.h"

enum watch_step {
    STEP_SURVEY, /* which GPUs there are, and who uses them */
    STEP_LOOK,   /* who uses them, and a sample */
    STEP_READ,   /* everything; leaves the mean of the samples so far in `samples` */
};

struct observer {
    struct hand *hand;
    int local_rank;
    address_list cards;
    bool asked;
    bool replacement;
};

struct card_sample {
    pci_address bus_id;
    struct state_sample sample;
};

struct observers {
    struct node *node;
    LIST(struct observer) all;
    enum watch_step step;
    LIST(struct card_sample) samples;
};

/* Has a worker of that rank survey the GPUs on the bus that none has reached yet. */
void observers_survey(struct observers *observers, int local_rank);

/* Orders a step for the node's granted GPUs. */
void observers_order(struct observers *observers, enum watch_step step);

/* True when observers_collect() would find every answer there. */
bool observers_ready(const struct observers *observers);

/* Waits for the answers, and brings the node's record up to date. */
void observers_collect(struct observers *observers);

void observers_dismiss(struct observers *observers);
