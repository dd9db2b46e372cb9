/* What each finding means and what to do about it, as text and as Markdown. */
#pragma once

#include <stdio.h>

#include "model/causes.h"

void catalogue_write_cause(FILE *out, enum cause_id id);
void catalogue_write_list(FILE *out);

/* docs/findings.md */
void catalogue_write_markdown(FILE *out);
