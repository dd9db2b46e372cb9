/* SKELETON */
#include "diagnose/rules.h"

void rules_speed(struct verdict *verdict)
{
    (void)verdict;
}
