/* SKELETON */
#include "diagnose/rules.h"

void rules_links(struct verdict *verdict)
{
    (void)verdict;
}
