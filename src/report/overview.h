/* What every report says about the run as a whole. The caller frees each text. */
#pragma once

#include "analysis/engine/verdict.h"
#include "report/table.h"

bool overview_simulated(const struct record *record);

/* The nodes to avoid, as a host list that is safe in a command; empty if there are none. */
char *overview_exclude(const struct verdict *verdict);

/* What follows the verdict: "3 of 64 nodes, 2 causes. Standard level, 14 s, job 81234" */
char *overview_headline(const struct verdict *verdict);

/* "64 nodes x 8 H100 80GB, 512 ranks, driver 580.65. Launch: good." */
char *overview_hardware(const struct verdict *verdict);

size_t overview_rank_count(const struct record *record);
size_t overview_gpu_count(const struct record *record);

/* When the last node began, in seconds since 1970; 0 if unknown. */
double overview_started(const struct record *record);

/* The severity whose colour the verdict takes. */
enum severity overview_colour(const struct verdict *verdict);

/*
 * The labelled rows that close a report: failed calls, gaps, counts, and what was not tested. A
 * label gets at most `limit` rows, and one that says how many more there are.
 */
struct table footer_table(const struct verdict *verdict, size_t limit);
