/* The verdict as the JSON report gives it. Its layout also makes the schema. */
#pragma once

#include "analysis/rules/verdict.h"

extern const struct layout summary_layout;

json_t *summary_encode(const struct verdict *verdict);
