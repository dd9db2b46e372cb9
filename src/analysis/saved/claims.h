/* A report is judged afresh from its record, so one that has lost part of that could pass. */
#pragma once

#include "model/record.h"

/* The failures, warnings and gaps that a report lists. */
typedef LIST(struct claim) claim_list;

/* Those of a report by another version are left out: its rules may differ. */
claim_list claims_gather(const json_t *report);

/* Fails if the record does not bear them out. */
int claims_check(const claim_list *claims, const struct record *record, struct error *error);

void claims_release(claim_list *claims);
