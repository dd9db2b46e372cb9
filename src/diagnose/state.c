/* SKELETON */
#include "diagnose/rules.h"

void rules_state(struct verdict *verdict)
{
    (void)verdict;
}
