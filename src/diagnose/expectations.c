/* SKELETON */
#include "diagnose/rules.h"

void rules_expectations(struct verdict *verdict)
{
    (void)verdict;
}
