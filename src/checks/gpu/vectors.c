#include "checks/gpu/vectors.h"

#include "checks/gpu/buffer.h"

int vectors_create(struct vector_arguments *vectors, struct lane *lane, size_t bytes, word seed)
{
    *vectors = (struct vector_arguments){.quads = bytes / BUFFER_ALIGNMENT, .seed = scramble(seed)};
    if (buffer_allocate(&vectors->a, 3 * bytes) < 0)
        return -1;
    vectors->b = vectors->a + bytes;
    vectors->sum = vectors->b + bytes;
    return lane_launch(lane, KERNEL_VECTOR_FILL, vectors->quads, vectors);
}

void vectors_release(struct vector_arguments *vectors)
{
    buffer_free(vectors->a);
    *vectors = (struct vector_arguments){0};
}

int vectors_add(struct vector_arguments *vectors, struct lane *lane, const char *what, bool timed)
{
    if (buffer_poison(lane, vectors->sum, vectors->quads * BUFFER_ALIGNMENT) < 0 ||
        (timed && lane_start_timer(lane) < 0) ||
        lane_launch(lane, KERNEL_VECTOR_ADD, vectors->quads, vectors) < 0 ||
        (timed && lane_stop_timer(lane) < 0))
        return -1;
    vectors->tally = lane_audit(lane, what);
    return lane_launch(lane, KERNEL_VECTOR_VERIFY, vectors->quads, vectors);
}
