/* Decides what has become of each event: docs/history.md has the rules. */
#pragma once

#include "model/record.h"

/* Sets the standing of every event in a merged record. A run dated after `now` clears nothing. */
void fold_events(struct record *record, double now);
