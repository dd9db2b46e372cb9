/* SKELETON */
#include "diagnose/rules.h"

void rules_census(struct verdict *verdict)
{
    (void)verdict;
}
