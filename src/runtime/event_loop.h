/* Messages between the ranks of a run, and the loop in which every wait is spent. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Handles what has arrived and keeps the heartbeats going. A long loop must call it often. */
bool team_poll(void);

/* The same, and sleeps briefly if nothing had arrived. */
void team_wait(void);

/* Only messages and heartbeats, once the roster has started: the record is left alone. */
void team_keep_in_touch(void);

/* Has `chore` called at each poll, except while it runs itself. */
void team_set_chore(void (*chore)(void));

/* Sends `note`, which it takes, to a rank of the job: this one too. */
void team_post(int rank, const char *topic, json_t *note);

/* The oldest note on that topic from *rank, or from anyone if that is negative; sets *rank. */
json_t *team_take(int *rank, const char *topic);

/* Between the first ranks of nodes, for tests that span nodes. */
void team_tell_node(int node, const char *topic, json_t *note);
/* Waits for as long as that node is at work. NULL if it is absent: silent, or finished. */
json_t *team_hear_node(int node, const char *topic);
bool team_node_absent(int node);

/* For crew.c: passes a message, which it takes, to the relay of one of this node's ranks. */
void team_command(int local_rank, json_t *message);
bool team_rank_silent(int local_rank);
