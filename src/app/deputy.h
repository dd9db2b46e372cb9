/* In a long run a leader leaves each save with the rank that would take over from it. */
#pragma once

#include "model/record.h"

void deputy_brief(const struct node *own);

/* Keeps the latest briefing. Once this rank leads, one with results replaces `own`. */
void deputy_attend(struct node *own);

/* Whether that has happened. */
bool deputy_inherited(void);
