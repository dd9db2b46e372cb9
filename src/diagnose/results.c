/* SKELETON */
#include "diagnose/rules.h"

void rules_results(struct verdict *verdict)
{
    (void)verdict;
}
