/* SKELETON */
#include "fleet/expectations.h"

static const struct option_row rows[] = {
    {"expect-gpus", 0, "N", option_count, offsetof(struct expectations, gpus),
     "GPUs that each node should have"},
    {"strict", 0, NULL, option_flag, offsetof(struct expectations, strict), "warnings fail"},
};

struct option_group expectations_options(struct expectations *expectations)
{
    return OPTION_GROUP(rows, expectations);
}

int expectations_load(struct expectations *expectations, struct error *error)
{
    (void)expectations, (void)error;
    return 0;
}

void expectations_apply(const struct expectations *expectations, struct record *record)
{
    LIST_EACH(struct node, node, record->nodes) {
        node->settings.strict |= expectations->strict;
        if (expectations->gpus)
            node->settings.expect_gpus = expectations->gpus;
    }
}
