/* A report is judged afresh from its record, so one that has lost part of that could pass. */
#pragma once

#include "model/record.h"

/* The failures, warnings and gaps that a report lists. */
typedef LIST(struct listed_problem) problem_list;

/* Those of a report by another version are left out: its rules may differ. */
problem_list gather_listed(const json_t *report);

/* Fails if the record does not bear them out. */
int check_listed(const problem_list *listed, const struct record *record, struct error *error);

void release_listed(problem_list *listed);
