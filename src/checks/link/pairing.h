/* Rounds of disjoint pairs among `count` players. A partner of -1 means a round off. */
#pragma once

/* Every pair once: count - 1 rounds, or count if that is odd. */
int all_pairs_rounds(int count);
int all_pairs_partner(int count, int round, int player);

/* Each player with its two neighbours: two rounds, and a third for one pair if count is odd. */
int ring_rounds(int count);
int ring_partner(int count, int round, int player);

/* One round in which players meet the next but one. */
int skip_partner(int count, int round, int player);
