/* SKELETON */
#include "diagnose/rules.h"

void rules_driver(struct verdict *verdict)
{
    (void)verdict;
}
