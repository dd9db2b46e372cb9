#pragma once

#include "run/rig.h"

/* Runs every wanted check on the node, in order. */
void schedule_run(struct rig *rig);
