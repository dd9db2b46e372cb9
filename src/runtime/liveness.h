/*
 * Who is in charge, and who has fallen silent.
 *
 * A node's first rank leads it; the first node's leader also collects every node's record. Each
 * sends heartbeats to those that it works with. When a leader falls silent, the node's next rank
 * takes over; when the collector does, the next in a fixed line of heirs.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Call it after job_join(). `deadline` is the longest silence, in seconds. */
void roster_start(double deadline);
bool roster_started(void);

/* Notes a sign of life, and takes in what a heartbeat says. */
void roster_heard(int rank, int node, const json_t *message);

/* Sends the heartbeats that are due. */
void roster_beat(void);

/* Gives up on those that are overdue, and tells them to retire, should they come back. */
void roster_watch(void);

int roster_leader(void);    /* a local rank */
int roster_collector(void); /* a rank of the job */
bool roster_leading(void);
bool roster_collecting(void);

/* Known to the leader. */
bool roster_rank_silent(int local_rank);

/* Known to the collector. */
bool roster_node_silent(int node);
int roster_node_speaker(int node);
void roster_node_finished(int node);

/* Known to every leader, a heartbeat later: the node's first rank is silent or has finished. */
bool roster_node_absent(int node);
