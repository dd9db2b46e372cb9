/* A verdict in a form that a test can compare as text. */
#pragma once

#include "model/record.h"

/*
 * The verdict, then each finding that warns or fails: "fail; fail memory-slow n00002.3", where 3 is
 * the GPU's place in its node. Valid until the next call.
 */
const char *judged(const struct record *record);

/* The evidence of every finding, the gaps and what was not tested. Valid until the next call. */
const char *judged_evidence(const struct record *record);
