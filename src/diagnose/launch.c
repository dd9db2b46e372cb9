/* SKELETON */
#include "diagnose/rules.h"

void rules_launch(struct verdict *verdict)
{
    (void)verdict;
}
