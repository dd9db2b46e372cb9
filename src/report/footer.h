/* The labelled rows that close a report: failed calls, gaps, counts, and what was not tested. */
#pragma once

#include "analysis/rules/verdict.h"
#include "report/table.h"

/* A label gets at most `limit` rows, and one that says how many more there are. */
struct table footer_table(const struct verdict *verdict, size_t limit);
