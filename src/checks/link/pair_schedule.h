/* Pairs of nodes measure the path between them, in rounds that the chair of a meeting calls. */
#pragma once

#include "checks/link/phase.h"
#include "model/links.h"

struct tournament {
    struct meeting *meeting;
    LIST(struct member *) players;
    bool all_pairs;
    int retest_limit;
};

/* One node's side of a bout. */
struct match {
    int partner; /* a node */
    int number;  /* the same at both ends, and new for each bout */
    bool leads;  /* true at one end */
    bool alone;
    bool cleared; /* both ends have done well with others */
};

/* For the chair. Adds every member as a player. */
struct tournament tournament_of_all(struct meeting *meeting);

/* Plays the rounds, then measures suspects again, one pair at a time. Releases the players. */
void tournament_play(struct tournament *tournament);

/* Plays only one of the rounds between neighbours: the next at each call. Releases the players. */
void tournament_play_next_round(struct tournament *tournament);

/* For a member: what an order of the tournament asks. */
struct match match_from(const json_t *order);

/* Keeps the best figures and the worst result. Takes `measured`, and gives the answer. `port` is
 * the one that was used most, or NULL. */
json_t *match_record(const struct match *match, node_path_list *paths, struct node_path *measured,
                     const struct rdma_port *port);

/*
 * Sets the outcome from the paths through that NIC (NULL: those not pinned to one). One good path
 * is enough, unless another failed although its partner was cleared.
 */
void paths_conclude(const node_path_list *paths, const char *nic, struct result *result);
