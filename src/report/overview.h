/* What every report says about the run as a whole. The caller frees each text. */
#pragma once

#include "diagnose/verdict.h"

bool overview_simulated(const struct record *record);

/* The nodes to avoid, as a host list that is safe in a command; empty if there are none. */
char *overview_exclude(const struct verdict *verdict);
