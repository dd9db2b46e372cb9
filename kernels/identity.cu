/* A module of its own: it needs the device runtime, which holds about 100 MiB while loaded. */
#include <primitives.h>

KERNEL identify(struct identity_arguments in)
{
    struct identity_answer *answer = AT(struct identity_answer, in.answer);
    answer->status = current_device(&answer->ordinal);
}
