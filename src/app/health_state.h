/* What one health check leaves for the next, in the file given to --state. */
#pragma once

#include "model/record.h"

struct health_gpu {
    char *uuid;
    struct fact counters[COUNTER_COUNT];
    struct fact nvlink_errors;
};

struct health_state {
    int health_state; /* the format's version */
    char *host;
    char *boot_id;
    struct fact log_read_to_s;
    address_list bus_ids;
    LIST(struct health_gpu) gpus;
};

extern const struct schema memo_schema;

/*
 * Leaves `memo` empty where there is no file yet. So it does for one that is damaged, foreign or
 * another host's, which it moves aside with a complaint. Gives -1 if the file must stay as it is.
 */
int health_state_load(const char *path, const char *host, struct health_state *saved,
                      struct error *error);

/* Notes in the node what has grown or gone since, and brings the memo up to date. */
void health_state_compare(struct health_state *saved, struct node *node);

int health_state_save(const char *path, const struct health_state *saved, struct error *error);
