#include "checks/gpu/buffer.h"

#include <sys/param.h>

enum {
    PREFETCH_WORDS = 512
};

/* As a float of any width, it is NaN. */
static const unsigned char POISON = 0xff;

static _Thread_local size_t largest_granted;

CUresult buffer_try_allocate(CUdeviceptr *buffer, size_t bytes)
{
    call_begin("cuMemAlloc");
    CUresult error = cuda.cuMemAlloc(buffer, bytes);
    if (error != CUDA_SUCCESS)
        *buffer = 0;
    else if (bytes > largest_granted)
        largest_granted = bytes;
    return error;
}

int buffer_refused(CUresult error, size_t bytes)
{
    size_t free_bytes, total_bytes;
    cuda_check("cuMemAlloc", error);
    if (CU(cuMemGetInfo, &free_bytes, &total_bytes) < 0)
        return call_explain("asked for %zu bytes; the largest that worked was %zu", bytes,
                            largest_granted);
    return call_explain("asked for %zu bytes with %zu free; the largest that worked was %zu", bytes,
                        free_bytes, largest_granted);
}

int buffer_allocate(CUdeviceptr *buffer, size_t bytes)
{
    CUresult error = buffer_try_allocate(buffer, bytes);
    return error == CUDA_SUCCESS ? 0 : buffer_refused(error, bytes);
}

void buffer_free(CUdeviceptr buffer)
{
    if (buffer)
        CU(cuMemFree, buffer);
}

void *buffer_pin(size_t bytes)
{
    void *buffer;
    if (CU(cuMemHostAlloc, &buffer, bytes, 0) == 0)
        return buffer;
    call_explain("asked for %zu bytes of pinned host memory", bytes);
    return NULL;
}

void buffer_unpin(void *buffer)
{
    if (buffer)
        CU(cuMemFreeHost, buffer);
}

int buffer_fill(struct gpu_stream *stream, CUdeviceptr buffer, size_t bytes, word seed)
{
    struct sweep_arguments fill = {.words = buffer,
                                   .pairs = bytes / BUFFER_ALIGNMENT,
                                   .next = pattern_seeded(seed),
                                   .write = true};
    return stream_sweep(stream, &fill);
}

int buffer_poison(struct gpu_stream *stream, CUdeviceptr buffer, size_t bytes)
{
    return CU(cuMemsetD8Async, buffer, POISON, bytes, stream->handle);
}

int buffer_verify(struct gpu_stream *stream, CUdeviceptr buffer, size_t bytes, word seed,
                  const char *what, struct result *result)
{
    struct sweep_arguments verify = {.words = buffer,
                                     .pairs = bytes / BUFFER_ALIGNMENT,
                                     .tally = stream_audit(stream, what),
                                     .expected = pattern_seeded(seed)};
    if (stream_sweep(stream, &verify) < 0)
        return -1;
    return stream_collect(stream, result);
}

void pattern_fill_host(void *buffer, size_t bytes, word seed)
{
    struct pattern pattern = pattern_seeded(seed);
    word *words = buffer;
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = pattern_word(pattern, i);
}

void pattern_verify_host(const void *buffer, size_t bytes, word seed, const char *what,
                         struct result *result)
{
    struct pattern pattern = pattern_seeded(seed);
    const word *words = buffer;
    struct error_tally tally = {0};
    size_t count = bytes / sizeof *words;
    for (size_t i = 0; i < count; i++) {
        /* The CPU's own prefetcher stops at the end of each page. */
        __builtin_prefetch(&words[MIN(i + PREFETCH_WORDS, count)]);
        if (words[i] != pattern_word(pattern, i))
            tally_note(&tally, i * sizeof *words, pattern_word(pattern, i), words[i]);
    }
    tally_report(&tally, what, result);
}
