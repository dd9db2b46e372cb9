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
void liveness_start(double deadline);
bool liveness_started(void);

/* Notes a sign of life, and takes in what a heartbeat says. */
void liveness_heard(int rank, int node, const json_t *message);

/* Sends the heartbeats that are due. */
void liveness_beat(void);

/* Gives up on those that are overdue, and tells them to retire, should they come back. */
void liveness_watch(void);

int liveness_leader(void);    /* a local rank */
int liveness_collector(void); /* a rank of the job */
bool liveness_leading(void);
bool liveness_collecting(void);

/* Known to the leader. */
bool liveness_rank_silent(int local_rank);

/* Known to the collector. */
bool liveness_node_silent(int node);
int liveness_node_speaker(int node);
void liveness_node_finished(int node);

/* Known to every leader, a heartbeat later: the node's first rank is silent or has finished. */
bool liveness_node_absent(int node);
