#include "checks/gpu/vectors.h"

#include "checks/gpu/buffer.h"

int vectors_create(struct vector_arguments *vectors, struct gpu_stream *stream, size_t bytes,
                   word seed)
{
    *vectors = (struct vector_arguments){.quads = bytes / BUFFER_ALIGNMENT, .seed = scramble(seed)};
    if (buffer_allocate(&vectors->a, 3 * bytes) < 0)
        return -1;
    vectors->b = vectors->a + bytes;
    vectors->sum = vectors->b + bytes;
    return stream_launch(stream, KERNEL_VECTOR_FILL, vectors->quads, vectors);
}

void vectors_release(struct vector_arguments *vectors)
{
    gpu_ops.release(vectors->a);
    *vectors = (struct vector_arguments){0};
}

int vectors_add(struct vector_arguments *vectors, struct gpu_stream *stream, const char *what,
                bool timed)
{
    if (buffer_poison(stream, vectors->sum, vectors->quads * BUFFER_ALIGNMENT) < 0 ||
        (timed && stream_start_timer(stream) < 0) ||
        stream_launch(stream, KERNEL_VECTOR_ADD, vectors->quads, vectors) < 0 ||
        (timed && stream_stop_timer(stream) < 0))
        return -1;
    vectors->tally = stream_audit(stream, what);
    return stream_launch(stream, KERNEL_VECTOR_VERIFY, vectors->quads, vectors);
}
