/* What one health check leaves for the next, in the file given to --state. */
#pragma once

#include "model/record.h"

struct memo_gpu {
    char *uuid;
    struct fact counters[COUNTER_COUNT];
    struct fact nvlink_errors;
};

struct memo {
    int health_state; /* the format's version */
    char *host;
    char *boot_id;
    struct fact log_read_to_s;
    address_list bus_ids;
    LIST(struct memo_gpu) gpus;
};

extern const struct layout memo_layout;

/*
 * Leaves `memo` empty where there is no file yet. So it does for one that is damaged, foreign or
 * another host's, which it moves aside with a complaint. Gives -1 if the file must stay as it is.
 */
int memo_load(const char *path, const char *host, struct memo *memo, struct error *error);

/* Notes in the node what has grown or gone since, and brings the memo up to date. */
void memo_compare(struct memo *memo, struct node *node);

int memo_save(const char *path, const struct memo *memo, struct error *error);
