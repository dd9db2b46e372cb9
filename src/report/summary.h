/* The verdict as the JSON report gives it. Its layout also makes the schema. */
#pragma once

#include "analysis/rules/verdict.h"

extern const struct schema summary_schema;

json_t *summary_encode(const struct verdict *verdict);
